import java.io.*;
import java.net.URI;
import java.nio.file.*;
import java.security.*;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.*;
import java.util.concurrent.atomic.AtomicBoolean;
import javax.net.ssl.KeyManagerFactory;
import org.apache.activemq.broker.*;
import org.apache.activemq.broker.region.*;
import org.apache.activemq.broker.region.policy.*;
import org.apache.activemq.command.*;
import org.apache.activemq.filter.DestinationMapEntry;
import org.apache.activemq.security.*;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;
import org.apache.activemq.store.kahadb.disk.journal.Journal;
import org.apache.activemq.transport.*;

/**
 * An ActiveMQ with its default policies. Arguments: folder, first port, certificate, key, and "amqp" for that protocol.
 * It answers a question on each line of its input, and ends when that ends.
 */
public class Broker {
    public static void main(String[] args) throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err); // a logger may write there
        int port = Integer.parseInt(args[1]);
        BrokerService broker = new BrokerService() {
            @Override
            protected TransportConnector createTransportConnector(URI uri) throws Exception {
                return new TransportConnector(TransportFactorySupport.bind(this, uri)) {
                    @Override
                    protected Connection createConnection(Transport transport) {
                        return new Link(this, transport);
                    }
                };
            }
        };
        broker.setUseJmx(false);
        broker.setDataDirectory(args[0]);
        broker.setSchedulerSupport(true);
        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setDirectory(new File(args[0], "kahadb"));
        store.setPreallocationScope(Journal.PreallocationScope.NONE.name());
        broker.setPersistenceAdapter(store);
        broker.setDestinationPolicy(smallQueues());
        broker.setPlugins(new BrokerPlugin[] {logins(), rights()});
        broker.setSslContext(tls(args[2], args[3]));
        broker.addConnector("stomp://127.0.0.1:" + port);
        broker.addConnector("stomp+ssl://127.0.0.1:" + (port + 1));
        broker.addConnector("tcp://127.0.0.1:" + (port + 2));
        broker.addConnector("stomp://127.0.0.1:" + (port + 3) + "?wireFormat.maxFrameSize=16384");
        if (args[4].equals("amqp")) {
            broker.addConnector("amqp://127.0.0.1:" + (port + 4));
            broker.addConnector("amqp+ssl://127.0.0.1:" + (port + 5));
            broker.addConnector("amqp://127.0.0.1:" + (port + 6) + "?transport.transformer=jms");
            broker.addConnector("amqp://127.0.0.1:" + (port + 7) + "?wireFormat.maxFrameSize=1048576");
        }
        broker.start();
        answers.println("ready");
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            answers.println(answer((RegionBroker) broker.getRegionBroker(), line.split(" ", 2)));
        }
        Runtime.getRuntime().halt(0);
    }

    /**
     * ActiveMQ's dispatchAsync throws if the connection stops while it runs, and the queue
     * then strands the rest of its page. Here that happens on demand, and never by chance.
     */
    static class Link extends TransportConnection {
        static final AtomicBoolean strand = new AtomicBoolean();

        Link(TransportConnector connector, Transport transport) {
            super(connector, transport, connector.getBroker(), connector.getTaskRunnerFactory(), connector.getBrokerService().getTaskRunnerFactory());
        }

        @Override
        public void dispatchAsync(Command command) {
            if (command.isMessageDispatch() && ((MessageDispatch) command).getMessage() != null && strand.getAndSet(false)) {
                stopAsync();
                throw new NullPointerException("as if the connection had stopped in mid-dispatch");
            }
            try {
                super.dispatchAsync(command);
            } catch (NullPointerException race) {
                if (!isStopping()) throw race;
            }
        }
    }

    static String answer(RegionBroker broker, String[] question) {
        if (question[0].equals("strand")) {
            Link.strand.set(true);
            return "";
        }
        Map<ActiveMQDestination, Destination> queues = broker.getQueueRegion().getDestinationMap();
        if (question[0].equals("count")) {
            Destination queue = queues.get(new ActiveMQQueue(question[1]));
            return "" + (queue == null ? 0 : queue.getDestinationStatistics().getMessages().getCount());
        }
        List<String> names = new ArrayList<>();
        queues.forEach((name, queue) -> {
            if (queue.getDestinationStatistics().getMessages().getCount() > 0) names.add(name.getPhysicalName());
        });
        ((TopicRegion) broker.getTopicRegion()).getDurableSubscriptions().keySet().forEach(key -> names.add(key.getSubscriptionName()));
        names.removeIf(name -> !name.startsWith(question[1]));
        return String.join(" ", names);
    }

    static PolicyMap smallQueues() {
        PolicyEntry small = new PolicyEntry();
        small.setQueue("small.>");
        small.setMemoryLimit(64 << 10);
        small.setPendingQueuePolicy(new VMPendingQueueMessageStoragePolicy());
        PolicyEntry ranked = new PolicyEntry();
        ranked.setQueue("ranked.>");
        ranked.setPrioritizedMessages(true);
        PolicyEntry capped = new PolicyEntry();
        capped.setQueue("capped.>");
        IndividualDeadLetterStrategy failed = new IndividualDeadLetterStrategy();
        failed.setQueuePrefix("failed.");
        PolicyEntry own = new PolicyEntry();
        own.setQueue("own.>");
        own.setDeadLetterStrategy(failed);
        PolicyMap map = new PolicyMap();
        map.setPolicyEntries(List.of(small, ranked, capped, own));
        return map;
    }

    static BrokerPlugin logins() {
        return new SimpleAuthenticationPlugin(List.of(
            new AuthenticationUser("ferry", "p#a: $x\"@/%\\n", "all"),
            new AuthenticationUser("guest", "guest", "guests")));
    }

    @SuppressWarnings("rawtypes")
    static BrokerPlugin rights() throws Exception {
        List<DestinationMapEntry> entries = List.of(
            grant(new ActiveMQQueue(">"), "all"), grant(new ActiveMQTopic(">"), "all"),
            grant(new ActiveMQQueue("open.>"), "guests"), grant(new ActiveMQTopic("ActiveMQ.Advisory.>"), "guests"));
        return new AuthorizationPlugin(new DefaultAuthorizationMap(entries));
    }

    static AuthorizationEntry grant(ActiveMQDestination names, String group) throws Exception {
        AuthorizationEntry entry = new AuthorizationEntry();
        entry.setDestination(names);
        entry.setRead(group);
        entry.setWrite(group);
        entry.setAdmin(group);
        return entry;
    }

    static SslContext tls(String certFile, String keyFile) throws Exception {
        Certificate cert = CertificateFactory.getInstance("X.509").generateCertificate(new FileInputStream(certFile));
        byte[] der = Base64.getMimeDecoder().decode(Files.readString(Path.of(keyFile)).replaceAll("-----.*-----", ""));
        KeyStore keys = KeyStore.getInstance("JKS");
        keys.load(null, null);
        keys.setKeyEntry("broker", KeyFactory.getInstance("EC").generatePrivate(new PKCS8EncodedKeySpec(der)), new char[0], new Certificate[] {cert});
        KeyManagerFactory factory = KeyManagerFactory.getInstance("PKIX");
        factory.init(keys, new char[0]);
        return new SslContext(factory.getKeyManagers(), null, null);
    }
}
