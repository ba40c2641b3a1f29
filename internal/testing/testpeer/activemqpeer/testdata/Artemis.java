import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;

/** An Artemis that takes any login. Its arguments are the address, and whether it syncs a journal. */
public class Artemis {
    public static void main(String[] args) throws Exception {
        new EmbeddedActiveMQ().setConfiguration(new ConfigurationImpl()
            .setPersistenceEnabled(Boolean.parseBoolean(args[1])).setJournalType(JournalType.NIO)
            .setJournalBufferTimeout_NIO(100_000) // its default of 3 ms would hold up a lone producer
            .addAddressSetting("#", new AddressSettings().setAutoDeleteQueues(false).setAutoDeleteAddresses(false)) // which races with their next use
            .setSecurityEnabled(false).setJMXManagementEnabled(false)
            .addAcceptorConfiguration("all", "tcp://" + args[0])).start();
        System.out.println("ready");
        Thread.currentThread().join();
    }
}
