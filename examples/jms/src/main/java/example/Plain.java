package example;

import jakarta.jms.JMSContext;
import jakarta.jms.Queue;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Sends an order and receives it, with plain JMS. */
public class Plain {
  /** Takes Ferry's URL. */
  public static void main(String[] args) {
    var factory = new JmsConnectionFactory(args[0]);
    try (JMSContext context = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
      Queue orders = context.createQueue("orders");
      context.createProducer().setProperty("region", "north").send(orders, "one crate");
      context.commit(); // the order is on disk now

      var north = context.createConsumer(orders, "region = 'north'");
      System.out.println("received " + north.receiveBody(String.class));
      context.commit(); // and now it has left the queue
    }
  }
}
