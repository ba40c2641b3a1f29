import static org.junit.Assert.*;

import jakarta.jms.*;
import jakarta.jms.Queue;
import java.util.*;
import org.apache.qpid.jms.*;
import org.junit.*;

/** Two brokers, at the properties "near" and "far". Bridges move the queue "there" from near to far, and "back" the other way. */
public class Bridged {
    static final long PATIENCE = 60_000;
    final Queue there = new JmsQueue(System.getProperty("there")), back = new JmsQueue(System.getProperty("back"));
    final JMSContext near = connect("near"), far = connect("far");

    static JMSContext connect(String side) {
        return new JmsConnectionFactory(System.getProperty(side)).createContext(System.getProperty("user"), System.getProperty("password"));
    }

    @After public void close() {
        near.close();
        far.close();
    }

    <M extends Message> M pass(M sent, Class<M> kind) throws JMSException {
        near.createProducer().setPriority(7).setTimeToLive(3_600_000).send(there, sent);
        try (JMSConsumer c = far.createConsumer(there)) {
            M got = kind.cast(c.receive(PATIENCE));
            assertEquals(fields(sent), fields(got));
            assertEquals(sent.getJMSExpiration(), got.getJMSExpiration(), PATIENCE);
            return got;
        }
    }

    static List<Object> fields(Message m) throws JMSException {
        Map<String, Object> properties = new HashMap<>();
        for (Enumeration<?> names = m.getPropertyNames(); names.hasMoreElements(); ) {
            String name = (String) names.nextElement();
            properties.put(name, m.getObjectProperty(name));
        }
        properties.remove("JMSXDeliveryCount");
        return Arrays.asList(m.getJMSMessageID(), m.getJMSTimestamp(), m.getJMSCorrelationID(), m.getJMSType(), m.getJMSReplyTo(),
            m.getJMSPriority(), m.getJMSDeliveryMode(), properties);
    }

    @Test public void allBodiesArriveAsTheyLeft() throws Exception {
        for (String text : new String[] {"text \u0000\ud83d\ude00", "", null, "x".repeat(3_000_000)}) {
            assertEquals(text, pass(near.createTextMessage(text), TextMessage.class).getText());
        }
        BytesMessage bytes = near.createBytesMessage();
        bytes.writeBytes("looks like text".getBytes("UTF-8"));
        assertEquals("looks like text", new String(pass(bytes, BytesMessage.class).getBody(byte[].class), "UTF-8"));
        ArrayList<Object> object = new ArrayList<>(List.of(1, "two"));
        assertEquals(object, pass(near.createObjectMessage(object), ObjectMessage.class).getObject());
        MapMessage map = near.createMapMessage();
        StreamMessage stream = near.createStreamMessage();
        Object[] values = Arrays.stream(Behaviours.VALUES).filter(Objects::nonNull).toArray();
        for (int i = 0; i < values.length; i++) {
            map.setObject("v" + i, values[i]);
            stream.writeObject(values[i]);
        }
        map = pass(map, MapMessage.class);
        stream = pass(stream, StreamMessage.class);
        for (int i = 0; i < values.length; i++) {
            assertEquals(values[i], map.getObject("v" + i));
            assertEquals(values[i], stream.readObject());
        }
    }

    @Test public void typedPropertiesAndGroupsArriveAsTheyLeft() throws Exception {
        TextMessage m = near.createTextMessage("order");
        for (int i = 0; i < Behaviours.VALUES.length; i++) m.setObjectProperty("v" + i, Behaviours.VALUES[i]);
        m.setStringProperty("JMSXGroupID", "customer-7");
        m.setIntProperty("JMSXGroupSeq", 3);
        m.setJMSCorrelationID("c:1");
        m.setJMSType("order");
        m.setJMSReplyTo(new JmsTopic("news"));
        assertEquals("customer-7", pass(m, TextMessage.class).getStringProperty("JMSXGroupID"));
    }

    @Test public void aReplyFindsTheRequesterThatSelectsByItsId() throws Exception {
        TextMessage request = near.createTextMessage("question");
        request.setJMSReplyTo(back);
        Message got = pass(request, TextMessage.class);
        far.createProducer().setJMSCorrelationID("another's").send(got.getJMSReplyTo(), "not this");
        far.createProducer().setJMSCorrelationID(got.getJMSMessageID()).send(got.getJMSReplyTo(), "answer");
        assertEquals("answer", near.createConsumer(back, "JMSCorrelationID = '" + request.getJMSMessageID() + "'").receiveBody(String.class, PATIENCE));
    }
}
