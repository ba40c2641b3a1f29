<weblogic-jms xmlns="http://www.bea.com/ns/weblogic/90" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <quota name="Bin"><bytes-maximum>3000</bytes-maximum><messages-maximum>9223372036854775807</messages-maximum><policy>Preemptive</policy></quota>
  <template name="Usual">
    <notes>For all sacks.</notes>
    <delivery-params-overrides><time-to-live>5000</time-to-live><delivery-mode>Non-Persistent</delivery-mode></delivery-params-overrides>
    <delivery-failure-params><redelivery-limit>4</redelivery-limit><expiration-policy>Redirect</expiration-policy></delivery-failure-params>
  </template>
  <connection-factory name="First"/>
  <connection-factory name="Second"><default-delivery-params><send-timeout>5</send-timeout></default-delivery-params></connection-factory>
  <queue name="Odd"><jndi-name>jms:sacks</jndi-name></queue>
  <queue name="Plain"><jndi-name>jms_sacks</jndi-name></queue>
  <queue name="Floor!Käse $1 #2" colour="red"><default-targeting-enabled>true</default-targeting-enabled><template>Gone</template></queue>
  <uniform-distributed-queue name="Sacks">
    <sub-deployment-name>Low</sub-deployment-name><template>Usual</template><quota>Bin</quota><jndi-name>jms/sacks</jndi-name>
    <thresholds><bytes-high>2000</bytes-high><bytes-low>1000</bytes-low></thresholds>
    <delivery-params-overrides><time-to-live xsi:nil="true"/><time-to-deliver>* 0 8 * * *</time-to-deliver></delivery-params-overrides>
    <delivery-failure-params><redelivery-limit>-1</redelivery-limit></delivery-failure-params>
    <production-paused-at-startup>true</production-paused-at-startup>
  </uniform-distributed-queue>
  <distributed-topic name="Wind"><local-jndi-name>jms/wind</local-jndi-name><distributed-topic-member name="Wind1"><weight>2</weight></distributed-topic-member></distributed-topic>
  <foreign-server name="Market">
    <jndi-property><key>java.naming.factory.initial</key><value>org.apache.activemq.jndi.ActiveMQInitialContextFactory</value></jndi-property>
    <jndi-property><key>java.naming.provider.url</key><value>failover:tcp://a.market.example:1,nio://b.market.example:2</value></jndi-property>
    <jndi-property><key>java.naming.security.credentials</key><value>SECRET-property</value></jndi-property>
    <jndi-property><key>store.key</key><value>SECRET-other</value></jndi-property>
  </foreign-server>
  <saf-imported-destinations name="Town">
    <default-targeting-enabled>true</default-targeting-enabled>
    <saf-queue name="Bills"><remote-jndi-name>jms/town bills</remote-jndi-name><persistent-qos>At-Least-Once</persistent-qos></saf-queue>
    <saf-remote-context>Town</saf-remote-context><use-saf-time-to-live-default>true</use-saf-time-to-live-default>
  </saf-imported-destinations>
  <saf-remote-context name="Town"><saf-login-context><loginURL>https://clerk:SECRET/url@[2001:db8::1]:7001</loginURL></saf-login-context></saf-remote-context>
</weblogic-jms>
