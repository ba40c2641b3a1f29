import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;

/** An Artemis that takes any login and keeps nothing. Its argument is the address. */
public class Artemis {
    public static void main(String[] args) throws Exception {
        new EmbeddedActiveMQ().setConfiguration(new ConfigurationImpl()
            .setPersistenceEnabled(false).setSecurityEnabled(false).setJMXManagementEnabled(false)
            .addAcceptorConfiguration("all", "tcp://" + args[0])).start();
        System.out.println("ready");
        Thread.currentThread().join();
    }
}
