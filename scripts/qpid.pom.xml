<!-- What peers.sh fetches for the JMS client of the version ${qpid}, with JORAM's JMS tests. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>ferry</groupId>
  <artifactId>qpid-peer</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.qpid</groupId><artifactId>qpid-jms-client</artifactId><version>${qpid}</version></dependency>
    <dependency><groupId>org.apache.activemq.tooling</groupId><artifactId>activemq-joram-jms-tests</artifactId><version>6.2.8</version></dependency>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-nop</artifactId><version>2.0.17</version></dependency>
  </dependencies>
</project>
