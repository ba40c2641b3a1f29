import jakarta.jms.*;
import org.apache.qpid.jms.*;

/**
 * Moves messages from the queue "in" to "out" in transactions, through any failure, until its input ends. It prints
 * a line for each commit that has succeeded, and "again" with any message that comes after its commit has.
 */
public class Mover {
    public static void main(String[] args) throws Exception {
        new Thread(() -> {
            try { System.in.read(); } catch (java.io.IOException e) { e.printStackTrace(); }
            Runtime.getRuntime().halt(0);
        }).start();
        java.util.Set<String> committed = new java.util.HashSet<>();
        for (; ; Thread.sleep(20)) {
            try (JMSContext t = new JmsConnectionFactory(System.getProperty("url")).createContext(Session.SESSION_TRANSACTED)) {
                JMSConsumer in = t.createConsumer(new JmsQueue("in"));
                for (; ; ) {
                    java.util.List<String> batch = new java.util.ArrayList<>();
                    for (String text; batch.size() < 3 && (text = in.receiveBody(String.class, 100)) != null; batch.add(text)) {
                        if (committed.contains(text)) System.out.println("again " + text);
                        t.createProducer().send(new JmsQueue("out"), text);
                    }
                    t.commit();
                    committed.addAll(batch);
                    if (!batch.isEmpty()) System.out.println("committed");
                }
            } catch (JMSRuntimeException e) {
                System.err.println(e.getMessage());
            }
        }
    }
}
