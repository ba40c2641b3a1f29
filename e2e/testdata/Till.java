import javax.jms.*;
import javax.naming.InitialContext;

/** An application of WebLogic's time, which knows only JNDI names. */
public class Till {
    public static void main(String[] args) throws Exception {
        InitialContext names = new InitialContext();
        QueueConnection connection = ((QueueConnectionFactory) names.lookup("jms/TillFactory")).createQueueConnection();
        QueueSession session = connection.createQueueSession(true, Session.SESSION_TRANSACTED);
        for (String name : new String[] {"jms/receipts", "office.jms.sales"}) {
            session.createSender((Queue) names.lookup(name)).send(session.createTextMessage("sold"));
        }
        session.commit();
        connection.close();
    }
}
