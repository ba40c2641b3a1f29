<?xml version="1.0" encoding="UTF-8"?>
<!-- A made-up 9.2 domain, with a prefix on every element and much that does not carry over. -->
<d:domain xmlns:d="http://www.bea.com/ns/weblogic/920/domain" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <d:name>Mühle Nord</d:name>
  <d:notes>Runs the mill.
bridges: {}</d:notes>
  <d:server><d:name>admin</d:name></d:server>
  <d:server><d:name>stone</d:name><d:listen-address>stone.mill.example</d:listen-address><d:listen-port>8001</d:listen-port><d:cluster>wheel</d:cluster></d:server>
  <d:cluster><d:name>wheel</d:name><d:cluster-address>wheel.mill.example</d:cluster-address></d:cluster>
  <d:jms-server><d:name>Grain</d:name><d:target>stone</d:target><d:maximum-message-size>65536</d:maximum-message-size><d:bytes-maximum>-1</d:bytes-maximum><d:messages-maximum>900</d:messages-maximum></d:jms-server>
  <d:saf-agent><d:name>Cart</d:name><d:target>stone</d:target><d:default-retry-delay-base>600000</d:default-retry-delay-base><d:maximum-message-size>2048</d:maximum-message-size></d:saf-agent>
  <d:jms-system-resource>
    <d:name>Floor</d:name><d:target>wheel</d:target>
    <d:sub-deployment><d:name>Low</d:name><d:target>Grain</d:target></d:sub-deployment>
    <d:descriptor-file-name>jms\floor-jms.xml</d:descriptor-file-name>
  </d:jms-system-resource>
  <d:jms-system-resource><d:name>Lost</d:name><d:descriptor-file-name>jms/lost-jms.xml</d:descriptor-file-name></d:jms-system-resource>
  <d:messaging-bridge>
    <d:name>Sacks: in/out #1</d:name><d:target>stone</d:target>
    <d:notes>Costs ${PRICE}. The login is miller, SECRET-plain.</d:notes>
    <d:source-destination>Sacks</d:source-destination><d:target-destination>Baker</d:target-destination>
    <d:selector><![CDATA[kind = 'it''s "${RYE}" # 1']]></d:selector>
    <d:quality-of-service>Duplicate-okay</d:quality-of-service>
    <d:batch-size>50000</d:batch-size><d:reconnect-delay-minimum>90</d:reconnect-delay-minimum>
    <d:millstone-speed>SECRET-unknown</d:millstone-speed>
  </d:messaging-bridge>
  <d:messaging-bridge><d:name>Sacks-in-out-1</d:name><d:source-destination>Wind</d:source-destination><d:target-destination>Stray</d:target-destination><d:durability-enabled>false</d:durability-enabled></d:messaging-bridge>
  <d:messaging-bridge><d:name>Bank</d:name><d:target>stone</d:target><d:source-destination>Sacks</d:source-destination><d:target-destination>Ledger</d:target-destination></d:messaging-bridge>
  <d:messaging-bridge><d:name>Sieve</d:name><d:target>stone</d:target><d:source-destination>Sacks</d:source-destination><d:target-destination>Baker</d:target-destination><d:selector>JMS_BEA_SELECT('xpath', '/sack') = 'rye'</d:selector></d:messaging-bridge>
  <d:jms-bridge-destination><d:name>Sacks</d:name><d:connection-url>t3://WHEEL.mill.example:8001</d:connection-url><d:destination-jndi-name>Grain@jms/sacks</d:destination-jndi-name></d:jms-bridge-destination>
  <d:jms-bridge-destination><d:name>Wind</d:name><d:connection-url>t3://localhost:7001</d:connection-url><d:destination-jndi-name>jms/wind</d:destination-jndi-name></d:jms-bridge-destination>
  <d:jms-bridge-destination><d:name>Stray</d:name><d:destination-jndi-name>jms/stray</d:destination-jndi-name></d:jms-bridge-destination>
  <d:jms-bridge-destination>
    <d:name>Baker</d:name><d:user-name>miller</d:user-name><d:user-password-encrypted>SECRET-plain</d:user-password-encrypted>
    <d:initial-context-factory>org.apache.activemq.jndi.ActiveMQInitialContextFactory</d:initial-context-factory>
    <d:connection-url>ssl://oven.bakery.example:61617?jms.password=SECRET@url</d:connection-url>
    <d:destination-jndi-name>dynamicQueues/flour/in</d:destination-jndi-name>
  </d:jms-bridge-destination>
  <d:jms-bridge-destination>
    <d:name>Ledger</d:name><d:initial-context-factory>com.sun.jndi.fscontext.RefFSContextFactory</d:initial-context-factory>
    <d:connection-url>ldap://bank:SECRET-login@bank.example</d:connection-url><d:destination-jndi-name>LEDGER</d:destination-jndi-name>
  </d:jms-bridge-destination>
</d:domain>
