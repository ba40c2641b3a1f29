import static org.junit.Assert.*;

import jakarta.jms.*;
import org.apache.qpid.jms.*;
import org.junit.*;

/**
 * Ferry's refusals, and what ends at once there. Its user "app" may use the queues "small", whose quota is one message,
 * "other" and "missing", which does not exist, and the topic "news". It may not use "secret".
 */
public class Refusals {
    final JmsConnectionFactory factory = new JmsConnectionFactory(System.getProperty("url"));
    final String token = System.getProperty("token");
    final JMSContext app = factory.createContext("app", token);
    final Queue small = new JmsQueue("small"), other = new JmsQueue("other");

    @After public void close() { app.close(); }

    @Test public void aLoginMustBeRight() {
        assertThrows(JMSSecurityException.class, () -> factory.createConnection("app", "wrong").start());
        assertThrows(JMSSecurityException.class, () -> factory.createConnection().start());
    }

    @Test public void aDestinationMustExistAndBeAllowed() {
        assertThrows(InvalidDestinationRuntimeException.class, () -> app.createConsumer(new JmsQueue("missing")));
        assertThrows(InvalidDestinationRuntimeException.class, () -> app.createProducer().send(new JmsQueue("missing"), "m"));
        assertThrows(JMSSecurityRuntimeException.class, () -> app.createConsumer(new JmsQueue("secret")));
        assertThrows(JMSSecurityRuntimeException.class, () -> app.createProducer().send(new JmsQueue("secret"), "m"));
    }

    @Test public void aTemporaryDestinationEndsWithItsConnection() throws JMSException {
        Destination queue, topic;
        try (JMSContext owner = factory.createContext("app", token)) {
            queue = new JmsTemporaryQueue(owner.createTemporaryQueue().getQueueName());
            topic = new JmsTemporaryTopic(owner.createTemporaryTopic().getTopicName());
            app.createProducer().send(queue, "m").send(topic, "m");
        }
        assertThrows(InvalidDestinationRuntimeException.class, () -> app.createProducer().send(queue, "m"));
        assertThrows(InvalidDestinationRuntimeException.class, () -> app.createProducer().send(topic, "m"));
    }

    @Test public void aSubscriptionInUseCannotBeDeleted() {
        JMSConsumer c = app.createSharedDurableConsumer(new JmsTopic("news"), "s");
        try (JMSContext another = factory.createContext("app", token)) {
            another.createProducer().send(new JmsTopic("news"), "kept");
            assertThrows(JMSRuntimeException.class, () -> another.unsubscribe("s"));
        }
        assertEquals("kept", c.receiveBody(String.class, 60_000));
        c.close();
        app.unsubscribe("s");
    }

    @Test public void aSharedSubscriptionThatIsNotDurableEndsWithItsLastConsumer() {
        Topic news = new JmsTopic("news");
        app.createSharedConsumer(news, "v").close();
        app.createProducer().send(news, "unheard");
        JMSConsumer c = app.createSharedConsumer(news, "v");
        app.createProducer().send(news, "heard");
        assertEquals("heard", c.receiveBody(String.class, 60_000));
    }

    @Test public void aFullQueueRefusesASendAndRollsBackACommit() {
        app.createProducer().send(small, "fills it");
        assertThrows(ResourceAllocationRuntimeException.class, () -> app.createProducer().send(small, "m"));
        try (JMSContext t = app.createContext(Session.SESSION_TRANSACTED)) {
            t.createProducer().send(other, "rolled back").send(small, "m");
            assertThrows(TransactionRolledBackRuntimeException.class, t::commit);
            t.createProducer().send(other, "next");
            t.commit();
        }
        assertEquals("next", app.createConsumer(other).receiveBody(String.class, 60_000));
    }
}
