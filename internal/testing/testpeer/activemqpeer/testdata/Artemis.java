import java.io.*;
import java.util.*;
import org.apache.activemq.artemis.api.core.*;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.postoffice.QueueBinding;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.core.settings.impl.*;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/** An Artemis with the arguments and questions of Broker. Its fifth argument is "logins" or "open". */
public class Artemis implements ActiveMQSecurityManager {
    public static void main(String[] args) throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err); // a logger may write there
        int port = Integer.parseInt(args[1]);
        ActiveMQServer server = new EmbeddedActiveMQ().setSecurityManager(new Artemis()).setConfiguration(new ConfigurationImpl()
            .setJournalType(JournalType.NIO)
            .setJournalBufferTimeout_NIO(100_000) // its installer measures the disk; the default of 3 ms would hold up a lone producer
            .setMaxDiskUsage(-1)
            .addAddressSetting("#", new AddressSettings().setAutoDeleteQueues(false).setAutoDeleteAddresses(false).setDeadLetterAddress(SimpleString.of("DLQ")))
            .addAddressSetting("fixed.#", new AddressSettings().setAutoCreateQueues(false).setAutoCreateAddresses(false))
            .addAddressSetting("small.#", new AddressSettings().setMaxSizeBytes(64 << 10).setPageSizeBytes(16 << 10).setAddressFullMessagePolicy(AddressFullMessagePolicy.FAIL))
            .addQueueConfiguration(anycast("DLQ"))
            .putSecurityRoles("#", Set.of(role("ferry"))).putSecurityRoles("open.#", Set.of(role("ferry"), role("guest")))
            .setSecurityEnabled(args[4].equals("logins")).setJMXManagementEnabled(false)
            .addAcceptorConfiguration("all", "tcp://127.0.0.1:" + port)
            .addAcceptorConfiguration("amqp", "tcp://127.0.0.1:" + (port + 4))).start().getActiveMQServer();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                server.stop();
            } catch (Exception e) {
                e.printStackTrace();
            }
        }));
        answers.println("ready");
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        try {
            for (String line; (line = in.readLine()) != null; ) {
                answers.println(answer(server, line.split(" ", 2)[0], line.split(" ", 2)[1]));
            }
        } finally {
            Runtime.getRuntime().halt(0);
        }
    }

    static String answer(ActiveMQServer server, String question, String name) throws Exception {
        switch (question) {
            case "create" -> server.createQueue(anycast(name));
            case "delete" -> server.destroyQueue(SimpleString.of(name), null, false, true, false);
            case "count" -> {
                return "" + (server.locateQueue(name) == null ? 0 : server.locateQueue(name).getMessageCount());
            }
            default -> {
                return String.join(" ", server.getPostOffice().getAllBindings().map(binding -> ((QueueBinding) binding).getQueue())
                    .filter(queue -> queue.getMessageCount() > 0 || queue.getRoutingType() == RoutingType.MULTICAST)
                    .map(queue -> queue.getName().toString().replace("\\", "")).filter(queue -> queue.startsWith(name)).toList());
            }
        }
        return "";
    }

    static QueueConfiguration anycast(String name) {
        return QueueConfiguration.of(name).setRoutingType(RoutingType.ANYCAST).setAutoCreateAddress(true);
    }

    static Role role(String name) {
        return new Role(name, true, true, true, true, true, true, true, true, true, true, true, true);
    }

    @Override
    public boolean validateUser(String user, String password) {
        return user != null && Objects.equals(password, Map.of("ferry", "p#a: $x\"@/%\\n", "guest", "guest").getOrDefault(user, "\0"));
    }

    @Override
    public boolean validateUserAndRole(String user, String password, Set<Role> roles, CheckType type) {
        return validateUser(user, password) && roles.stream().anyMatch(role -> role.getName().equals(user));
    }
}
