<!-- What peers.sh fetches for an ActiveMQ Classic of the version ${activemq}. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>ferry</groupId>
  <artifactId>activemq-peer</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.activemq</groupId><artifactId>activemq-broker</artifactId><version>${activemq}</version></dependency>
    <dependency><groupId>org.apache.activemq</groupId><artifactId>activemq-kahadb-store</artifactId><version>${activemq}</version></dependency>
    <dependency><groupId>org.apache.activemq</groupId><artifactId>activemq-stomp</artifactId><version>${activemq}</version></dependency>
    <dependency><groupId>org.apache.activemq</groupId><artifactId>activemq-amqp</artifactId><version>${activemq}</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.17</version></dependency>
  </dependencies>
</project>
