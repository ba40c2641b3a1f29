import static jakarta.jms.Session.*;
import static org.junit.Assert.*;

import jakarta.jms.*;
import jakarta.jms.Queue;
import java.util.*;
import java.util.concurrent.*;
import org.apache.qpid.jms.*;
import org.junit.*;
import org.junit.rules.Timeout;

/** What JMS 3.1 asks of a broker. It runs against the one at the property "url", which creates destinations on first use. */
public class Behaviours {
    static final long PATIENCE = 60_000;
    @Rule public Timeout limit = Timeout.seconds(120);

    final String name = UUID.randomUUID().toString();
    final Queue queue = new JmsQueue("q" + name);
    final Topic topic = new JmsTopic("t" + name);
    final List<JMSContext> opened = new ArrayList<>();
    final JMSContext app = connect(AUTO_ACKNOWLEDGE, "");

    JMSContext connect(int mode, String options) {
        JMSContext c = new JmsConnectionFactory(System.getProperty("url") + (options.isEmpty() ? "" : "?" + options)).createContext(mode);
        opened.add(c);
        return c;
    }

    @After public void close() { opened.forEach(JMSContext::close); }

    void send(Destination to, String... texts) {
        for (String text : texts) app.createProducer().send(to, text);
    }

    /** Each expected text may be followed by # and its delivery count. */
    static void expect(JMSConsumer from, String... texts) throws JMSException {
        for (String text : texts) {
            Message m = from.receive(PATIENCE);
            assertNotNull("no message where " + text + " was due", m);
            int count = m.getIntProperty("JMSXDeliveryCount");
            assertEquals(text, m.getBody(String.class) + (count == 1 ? "" : "#" + count));
            assertEquals(count > 1, m.getJMSRedelivered());
        }
    }

    /** A message sent now must be the next, which shows that no other was waiting. */
    void expectOnly(Destination of, JMSConsumer from, String... texts) throws JMSException {
        expect(from, texts);
        send(of, "end");
        expect(from, "end");
    }

    Message pass(Message m) {
        app.createProducer().send(queue, m);
        try (JMSConsumer c = app.createConsumer(queue)) { return c.receive(PATIENCE); }
    }

    static final Object[] VALUES = {true, (byte) -1, (short) 300, 70_000, 1L << 40, 1.5f, Double.NEGATIVE_INFINITY, "a <b> & \u00e9\ud83d\ude00\r\n", "", null};

    @Test public void allBodiesArriveAsTheyLeft() throws Exception {
        for (String text : new String[] {"text \u0000\ud83d\ude00", "", null, "x".repeat(3_000_000)}) {
            assertEquals(text, ((TextMessage) pass(app.createTextMessage(text))).getText());
        }
        BytesMessage bytes = app.createBytesMessage();
        bytes.writeBytes(new byte[] {0, 1, -1});
        assertArrayEquals(new byte[] {0, 1, -1}, ((BytesMessage) pass(bytes)).getBody(byte[].class));
        assertEquals(0, ((BytesMessage) pass(app.createBytesMessage())).getBodyLength());
        assertEquals(new ArrayList<>(List.of(1, "two")), ((ObjectMessage) pass(app.createObjectMessage(new ArrayList<>(List.of(1, "two"))))).getObject());
        assertNull(((ObjectMessage) pass(app.createObjectMessage())).getObject());
        assertFalse(((MapMessage) pass(app.createMapMessage())).getMapNames().hasMoreElements());
        Message bare = pass(app.createMessage());
        assertFalse(bare instanceof TextMessage || bare instanceof BytesMessage);

        for (Object last : new Object[] {'c', "\u0000 is not XML"}) {
            MapMessage map = app.createMapMessage();
            StreamMessage stream = app.createStreamMessage();
            List<Object> all = new ArrayList<>(Arrays.asList(VALUES));
            all.add(last);
            for (int i = 0; i < all.size(); i++) {
                map.setObject("k" + i, all.get(i));
                stream.writeObject(all.get(i));
            }
            map.setBytes("bytes", new byte[] {7});
            map = (MapMessage) pass(map);
            stream = (StreamMessage) pass(stream);
            for (int i = 0; i < all.size(); i++) {
                assertEquals(all.get(i), map.getObject("k" + i));
                assertEquals(all.get(i), stream.readObject());
            }
            assertArrayEquals(new byte[] {7}, map.getBytes("bytes"));
        }
    }

    @Test public void headersAndTypedPropertiesArriveAsTheyLeft() throws Exception {
        Message sent = app.createTextMessage("m");
        for (int i = 0; i < VALUES.length; i++) sent.setObjectProperty("p" + i, VALUES[i]);
        sent.setJMSType("order");
        sent.setJMSCorrelationID("mine");
        sent.setJMSReplyTo(topic);
        sent.setStringProperty("JMSXGroupID", "g");
        sent.setIntProperty("JMSXGroupSeq", 3);
        app.createProducer().setPriority(7).setTimeToLive(3_600_000).setDeliveryMode(DeliveryMode.NON_PERSISTENT).send(queue, sent);
        Message m = app.createConsumer(queue).receive(PATIENCE);
        for (int i = 0; i < VALUES.length; i++) assertEquals(VALUES[i], m.getObjectProperty("p" + i));
        assertEquals(
            List.of(sent.getJMSMessageID(), sent.getJMSTimestamp(), sent.getJMSExpiration(), 7, DeliveryMode.NON_PERSISTENT, "order", "mine", topic, queue, "g", 3),
            List.of(m.getJMSMessageID(), m.getJMSTimestamp(), m.getJMSExpiration(), m.getJMSPriority(), m.getJMSDeliveryMode(), m.getJMSType(),
                m.getJMSCorrelationID(), m.getJMSReplyTo(), m.getJMSDestination(), m.getStringProperty("JMSXGroupID"), m.getIntProperty("JMSXGroupSeq")));
    }

    @Test public void whatWasOnlyPrefetchedIsNotRedelivered() throws Exception {
        send(queue, "1", "2", "3");
        try (JMSConsumer first = app.createConsumer(queue)) { expect(first, "1"); }
        try (JMSContext other = connect(AUTO_ACKNOWLEDGE, "")) { expect(other.createConsumer(queue), "2"); }
        expectOnly(queue, connect(DUPS_OK_ACKNOWLEDGE, "").createConsumer(queue), "3");
    }

    @Test public void whatAClientDoesNotAcknowledgeComesAgain() throws Exception {
        send(queue, "1", "2", "3");
        JMSContext client = connect(CLIENT_ACKNOWLEDGE, "");
        JMSConsumer c = client.createConsumer(queue);
        expect(c, "1");
        client.acknowledge();
        expect(c, "2");
        client.close();
        client = connect(CLIENT_ACKNOWLEDGE, "");
        c = client.createConsumer(queue);
        expect(c, "2#2", "3");
        client.recover();
        expectOnly(queue, c, "2#3", "3#2");
    }

    @Test public void aTransactionTakesAndSendsAllOrNothing() throws Exception {
        Queue out = new JmsQueue("out" + name);
        send(queue, "1", "2", "3");
        JMSContext t = connect(SESSION_TRANSACTED, "");
        JMSConsumer c = t.createConsumer(queue);
        expect(c, "1", "2");
        t.createProducer().send(out, "lost");
        t.rollback();
        expect(c, "1#2", "2#2");
        t.createProducer().send(out, "kept");
        t.commit();
        expect(c, "3");
        t.createProducer().send(out, "never committed");
        t.close();
        expectOnly(out, app.createConsumer(out), "kept");
        expectOnly(queue, app.createConsumer(queue), "3#2");
    }

    @Test public void aConsumerWithNoPrefetchTakesOnlyWhatItAsksFor() throws Exception {
        JMSConsumer puller = connect(AUTO_ACKNOWLEDGE, "jms.prefetchPolicy.all=0").createConsumer(queue);
        assertNull(puller.receiveNoWait());
        assertNull(puller.receive(20));
        send(queue, "1", "2");
        expect(puller, "1");
        expectOnly(queue, app.createConsumer(queue), "2");
    }

    @Test public void manyMessagesKeepTheirOrderThroughAsynchronousSends() throws Exception {
        CountDownLatch stored = new CountDownLatch(3000);
        JMSProducer p = app.createProducer().setAsync(new CompletionListener() {
            public void onCompletion(Message m) { stored.countDown(); }
            public void onException(Message m, Exception e) { e.printStackTrace(); }
        });
        for (int i = 0; i < 3000; i++) p.send(queue, "" + i);
        stored.await();
        BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
        connect(AUTO_ACKNOWLEDGE, "").createConsumer(queue).setMessageListener(heard::add);
        for (int i = 0; i < 3000; i++) assertEquals("" + i, heard.take().getBody(String.class));
    }

    @Test public void aBrowserAndASelectorLeaveTheRest() throws Exception {
        for (int i = 0; i < 4; i++) app.createProducer().setProperty("n", i).send(queue, "" + i);
        List<String> seen = new ArrayList<>();
        for (Enumeration<?> e = app.createBrowser(queue, "n <> 1").getEnumeration(); e.hasMoreElements(); ) seen.add(((TextMessage) e.nextElement()).getText());
        assertEquals(List.of("0", "2", "3"), seen);
        expect(app.createConsumer(queue, "n > 1"), "2", "3");
        expectOnly(queue, app.createConsumer(queue), "0", "1");
        assertThrows(InvalidSelectorRuntimeException.class, () -> app.createConsumer(queue, "n >"));
    }

    @Test public void priorityExpiryAndDelayDecideWhatComesNext() throws Exception {
        app.createProducer().setTimeToLive(1).send(queue, "expired");
        Thread.sleep(20);
        app.createProducer().setPriority(1).send(queue, "low");
        app.createProducer().setPriority(9).send(queue, "high");
        JMSConsumer c = app.createConsumer(queue);
        expect(c, "high", "low");
        Message late = app.createTextMessage("late");
        app.createProducer().setDeliveryDelay(500).send(queue, late);
        assertEquals(late.getJMSDeliveryTime(), c.receive(PATIENCE).getJMSDeliveryTime());
        assertTrue(System.currentTimeMillis() >= late.getJMSDeliveryTime());
    }

    @Test public void aGroupStaysWithTheConsumerThatHoldsIt() throws Exception {
        JMSConsumer holder = connect(CLIENT_ACKNOWLEDGE, "").createConsumer(queue);
        app.createProducer().setProperty("JMSXGroupID", "g").send(queue, "1");
        expect(holder, "1");
        app.createConsumer(queue);
        for (String text : List.of("2", "3", "4")) app.createProducer().setProperty("JMSXGroupID", "g").send(queue, text);
        expect(holder, "2", "3", "4");
    }

    @Test public void aSubscriberCanLeaveOutItsOwnMessages() throws Exception {
        JMSContext own = connect(AUTO_ACKNOWLEDGE, "");
        JMSConsumer others = own.createConsumer(topic, null, true), all = own.createConsumer(topic);
        own.createProducer().send(topic, "own");
        expectOnly(topic, others);
        expect(all, "own", "end");
    }

    @Test public void aDurableSubscriptionLastsUntilItIsDeleted() throws Exception {
        String id = "jms.clientID=" + name;
        try (JMSContext first = connect(AUTO_ACKNOWLEDGE, id)) {
            first.createDurableConsumer(topic, "s");
            assertThrows(InvalidClientIDRuntimeException.class, () -> connect(AUTO_ACKNOWLEDGE, id).start());
        }
        send(topic, "kept");
        JMSContext second = connect(AUTO_ACKNOWLEDGE, id);
        try (JMSConsumer c = second.createDurableConsumer(topic, "s")) { expectOnly(topic, c, "kept"); }
        send(topic, "dropped with the old selector");
        try (JMSConsumer c = second.createDurableConsumer(topic, "s", "n IS NULL", false)) { expectOnly(topic, c); }
        send(topic, "dropped with the subscription");
        second.unsubscribe("s");
        assertThrows(InvalidDestinationRuntimeException.class, () -> second.unsubscribe("s"));
        expectOnly(topic, second.createDurableConsumer(topic, "s", "n IS NULL", false));
    }

    @Test public void aSharedSubscriptionGivesEachMessageToOneConsumer() throws Exception {
        String pull = "jms.prefetchPolicy.all=0";
        JMSContext a = connect(AUTO_ACKNOWLEDGE, pull), b = connect(AUTO_ACKNOWLEDGE, pull);
        JMSConsumer a1 = a.createSharedConsumer(topic, "v" + name), b1 = b.createSharedConsumer(topic, "v" + name);
        JMSConsumer a2 = a.createSharedDurableConsumer(topic, name), b2 = b.createSharedDurableConsumer(topic, name);
        send(topic, "1", "2", "3");
        for (JMSConsumer c : List.of(a1, a2)) expect(c, "1");
        for (JMSConsumer c : List.of(b1, b2)) expect(c, "2");
        a.close();
        b.close();
        try (JMSConsumer c = app.createSharedDurableConsumer(topic, name)) { expectOnly(topic, c, "3"); }
        app.unsubscribe(name);
    }

    @Test public void aReplyFindsItsRequester() throws Exception {
        JMSContext server = connect(AUTO_ACKNOWLEDGE, "");
        JMSConsumer requests = server.createConsumer(queue);
        for (Destination replies : List.of(app.createTemporaryQueue(), app.createTemporaryTopic(), new JmsQueue("r" + name))) {
            Message request = app.createTextMessage("?");
            app.createProducer().setJMSReplyTo(replies).send(queue, request);
            JMSConsumer mine = app.createConsumer(replies, "JMSCorrelationID = '" + request.getJMSMessageID() + "'");
            Message m = requests.receive(PATIENCE);
            assertEquals(replies, m.getJMSReplyTo());
            server.createProducer().setJMSCorrelationID("other").send(m.getJMSReplyTo(), "another's");
            server.createProducer().setJMSCorrelationID(m.getJMSMessageID()).send(m.getJMSReplyTo(), "!");
            expect(mine, "!");
            mine.close();
            if (replies instanceof TemporaryQueue q) q.delete();
            if (replies instanceof TemporaryTopic t) t.delete();
        }
    }
}
