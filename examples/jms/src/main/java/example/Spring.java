package example;

import jakarta.jms.ConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.EnableJms;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.core.JmsMessagingTemplate;

/** Asks for a quote and answers it, with Spring JMS. */
@EnableJms
public class Spring {
  /** Takes Ferry's URL. */
  public static void main(String[] args) {
    ConnectionFactory factory = new JmsConnectionFactory(args[0]);
    try (var application = new AnnotationConfigApplicationContext()) {
      application.registerBean(ConnectionFactory.class, () -> factory);
      application.register(Spring.class);
      application.refresh();
      var template = new JmsMessagingTemplate(factory);
      System.out.println(template.convertSendAndReceive("quotes", "one crate", String.class));
    }
  }

  @Bean
  DefaultJmsListenerContainerFactory jmsListenerContainerFactory(ConnectionFactory factory) {
    var containers = new DefaultJmsListenerContainerFactory();
    containers.setConnectionFactory(factory);
    containers.setSessionTransacted(true); // takes the request and sends the answer in one step
    return containers;
  }

  @JmsListener(destination = "quotes")
  String quote(String goods) {
    return goods + " costs 12";
  }
}
