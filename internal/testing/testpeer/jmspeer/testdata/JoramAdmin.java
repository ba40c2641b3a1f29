import java.util.Hashtable;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import javax.naming.Context;
import javax.naming.NamingException;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;
import org.apache.qpid.jms.jndi.ReadOnlyContext;
import org.objectweb.jtests.jms.admin.Admin;

/** Gives JORAM's tests the broker at the property "url", and new destinations for each test. */
public class JoramAdmin implements Admin {
    private static final Map<String, Object> bound = new ConcurrentHashMap<>();

    public String getName() { return "Qpid JMS"; }

    @SuppressWarnings("unchecked") // in what it inherits
    public Context createContext() {
        return new ReadOnlyContext(new Hashtable<>(), Map.of()) {
            @Override public Object lookup(String name) throws NamingException { return bound.get(name); }
        };
    }

    public void createConnectionFactory(String name) { bound.put(name, new JmsConnectionFactory(System.getProperty("url"))); }
    public void createQueueConnectionFactory(String name) { createConnectionFactory(name); }
    public void createTopicConnectionFactory(String name) { createConnectionFactory(name); }
    public void createQueue(String name) { bound.put(name, new JmsQueue("q" + UUID.randomUUID())); }
    public void createTopic(String name) { bound.put(name, new JmsTopic("t" + UUID.randomUUID())); }
    public void deleteQueue(String name) { bound.remove(name); }
    public void deleteTopic(String name) { bound.remove(name); }
    public void deleteConnectionFactory(String name) { bound.remove(name); }
    public void deleteQueueConnectionFactory(String name) { bound.remove(name); }
    public void deleteTopicConnectionFactory(String name) { bound.remove(name); }
    public void startServer() {}
    public void stopServer() {}
    public void start() {}
    public void stop() {}
}
