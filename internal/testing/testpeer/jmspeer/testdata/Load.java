import jakarta.jms.*;
import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.qpid.jms.*;

/**
 * For each line of input, "URL producers bytes milliseconds", sends persistent messages for so long from producers that await
 * each send. It prints how many there were, and the seconds until one consumer had the last.
 */
public class Load {
    public static void main(String[] args) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            String[] w = line.split(" ");
            run(new JmsConnectionFactory(w[0]), Integer.parseInt(w[1]), new byte[Integer.parseInt(w[2])], Long.parseLong(w[3]));
        }
    }

    static void run(ConnectionFactory factory, int producers, byte[] body, long milliseconds) throws Exception {
        Destination queue = new JmsQueue("load" + UUID.randomUUID());
        new Random().nextBytes(body);
        List<Connection> connections = new ArrayList<>();
        for (int i = 0; i <= producers; i++) connections.add(factory.createConnection());
        Semaphore received = new Semaphore(0);
        connections.get(producers).createSession().createConsumer(queue).setMessageListener(m -> received.release());
        for (Connection c : connections) c.start();
        AtomicLong sent = new AtomicLong();
        List<Callable<Void>> work = new ArrayList<>();
        long began = System.nanoTime();
        for (Connection c : connections.subList(0, producers)) {
            work.add(() -> {
                Session s = c.createSession();
                for (MessageProducer p = s.createProducer(queue); System.nanoTime() - began < milliseconds * 1_000_000; sent.incrementAndGet()) {
                    BytesMessage m = s.createBytesMessage();
                    m.writeBytes(body);
                    p.send(m);
                }
                return null;
            });
        }
        ExecutorService pool = Executors.newFixedThreadPool(producers);
        for (Future<Void> f : pool.invokeAll(work)) f.get();
        pool.shutdown();
        if (!received.tryAcquire(sent.intValue(), 2, TimeUnit.MINUTES)) throw new AssertionError("messages are missing");
        double seconds = (System.nanoTime() - began) / 1e9;
        for (Connection c : connections) c.close();
        if (received.availablePermits() > 0) throw new AssertionError("messages were repeated");
        System.out.println(sent + " " + seconds);
    }
}
