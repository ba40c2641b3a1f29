<!-- What peers.sh fetches for an Artemis of the version ${artemis}. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>ferry</groupId>
  <artifactId>artemis-peer</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.artemis</groupId><artifactId>artemis-server</artifactId><version>${artemis}</version></dependency>
    <dependency><groupId>org.apache.artemis</groupId><artifactId>artemis-stomp-protocol</artifactId><version>${artemis}</version></dependency>
    <dependency><groupId>org.apache.artemis</groupId><artifactId>artemis-amqp-protocol</artifactId><version>${artemis}</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.17</version></dependency>
  </dependencies>
</project>
