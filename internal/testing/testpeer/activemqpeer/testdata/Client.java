import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQDestination;

/**
 * A JMS application on OpenWire. Arguments: address, user, password, queue, and "send" or a number to receive and a selector.
 * Messages are a JSON array on its input or output.
 */
public class Client {
    /** The Go type JMS. Typed values are written "Integer:7". */
    public static class Letter {
        public String kind, id, text, correlationID, replyTo, type;
        public byte[] bytes;
        public Map<String, String> map, properties;
        public int priority, deliveryCount;
        public long ttl, expiration, timestamp;
        public boolean nonPersistent;
    }

    /** A class that the broker does not trust. */
    public static class Parcel implements java.io.Serializable {
        String text;
    }

    public static void main(String[] args) throws Exception {
        // The connection's threads would keep a failed client alive.
        Thread.currentThread().setUncaughtExceptionHandler((thread, e) -> {
            e.printStackTrace();
            System.exit(1);
        });
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory("tcp://" + args[0]);
        factory.setTrustAllPackages(true);
        Connection connection = factory.createConnection(args[1], args[2]);
        connection.start();
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        ObjectMapper json = new ObjectMapper();
        List<Letter> received = new ArrayList<>();
        if (args[4].equals("send")) {
            MessageProducer producer = session.createProducer(destination(args[3]));
            for (Letter l : json.readValue(System.in, Letter[].class)) {
                Message m = compose(session, l);
                producer.send(m, l.nonPersistent ? DeliveryMode.NON_PERSISTENT : DeliveryMode.PERSISTENT, l.priority, l.ttl);
                l.id = m.getJMSMessageID();
                l.timestamp = m.getJMSTimestamp();
                l.expiration = m.getJMSExpiration();
                received.add(l);
            }
        } else {
            MessageConsumer consumer = session.createConsumer(destination(args[3]), args[5]);
            while (received.size() < Integer.parseInt(args[4])) {
                received.add(describe(Objects.requireNonNull(consumer.receive(60_000), "no message came")));
            }
        }
        connection.close();
        json.writeValue(System.out, received);
    }

    static Destination destination(String name) {
        return ActiveMQDestination.createDestination(name, ActiveMQDestination.QUEUE_TYPE);
    }

    static Message compose(Session session, Letter l) throws JMSException {
        Message m;
        switch (l.kind) {
            case "text" -> m = session.createTextMessage(l.text);
            case "object" -> m = session.createObjectMessage(l.text);
            case "parcel" -> {
                Parcel parcel = new Parcel();
                parcel.text = l.text;
                m = session.createObjectMessage(parcel);
            }
            case "bytes" -> {
                m = session.createBytesMessage();
                if (l.bytes != null) ((BytesMessage) m).writeBytes(l.bytes);
            }
            case "zeros" -> {
                m = session.createBytesMessage();
                ((BytesMessage) m).writeBytes(new byte[Integer.parseInt(l.text)]);
            }
            case "stream" -> {
                m = session.createStreamMessage();
                ((StreamMessage) m).writeString(l.text);
            }
            case "map" -> {
                m = session.createMapMessage();
                for (var entry : l.map.entrySet()) ((MapMessage) m).setObject(entry.getKey(), parse(entry.getValue()));
            }
            default -> throw new IllegalArgumentException(l.kind);
        }
        m.setJMSCorrelationID(l.correlationID);
        m.setJMSType(l.type);
        if (l.replyTo != null) m.setJMSReplyTo(destination(l.replyTo));
        if (l.properties != null) {
            for (var entry : l.properties.entrySet()) m.setObjectProperty(entry.getKey(), parse(entry.getValue()));
        }
        return m;
    }

    static Letter describe(Message m) throws JMSException {
        Letter l = new Letter();
        if (m instanceof TextMessage text) {
            l.kind = "text";
            l.text = text.getText();
        } else if (m instanceof BytesMessage bytes) {
            l.kind = "bytes";
            bytes.readBytes(l.bytes = new byte[(int) bytes.getBodyLength()]);
        } else if (m instanceof StreamMessage stream) {
            l.kind = "stream";
            l.text = stream.readString();
        } else if (m instanceof ObjectMessage object) {
            l.kind = object.getObject() instanceof Parcel ? "parcel" : "object";
            l.text = object.getObject() instanceof Parcel parcel ? parcel.text : (String) object.getObject();
        } else if (m instanceof MapMessage map) {
            l.kind = "map";
            l.map = new HashMap<>();
            for (Object name : Collections.list((Enumeration<?>) map.getMapNames())) l.map.put((String) name, show(map.getObject((String) name)));
        }
        l.properties = new HashMap<>();
        for (Object name : Collections.list((Enumeration<?>) m.getPropertyNames())) l.properties.put((String) name, show(m.getObjectProperty((String) name)));
        l.id = m.getJMSMessageID();
        l.correlationID = m.getJMSCorrelationID();
        l.type = m.getJMSType();
        l.replyTo = Objects.toString(m.getJMSReplyTo(), null);
        l.priority = m.getJMSPriority();
        l.expiration = m.getJMSExpiration();
        l.timestamp = m.getJMSTimestamp();
        l.nonPersistent = m.getJMSDeliveryMode() == DeliveryMode.NON_PERSISTENT;
        l.deliveryCount = m.getIntProperty("JMSXDeliveryCount");
        return l;
    }

    static Object parse(String typed) {
        String[] parts = typed.split(":", 2);
        return switch (parts[0]) {
            case "String" -> parts[1];
            case "Boolean" -> Boolean.valueOf(parts[1]);
            case "Integer" -> Integer.valueOf(parts[1]);
            case "Long" -> Long.valueOf(parts[1]);
            case "Double" -> Double.valueOf(parts[1]);
            case "byte[]" -> HexFormat.of().parseHex(parts[1]);
            default -> throw new IllegalArgumentException(typed);
        };
    }

    static String show(Object value) {
        return value.getClass().getSimpleName() + ":" + (value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : value);
    }
}
