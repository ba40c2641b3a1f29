package activemqpeer

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer"
)

// Where Debian's packages and the official image put the classes. XStream converts maps.
const (
	activeMQ  = "/usr/share/activemq/lib"
	xstream   = "/usr/share/java/xstream.jar"
	libraries = activeMQ + "/*:" + xstream + ":/usr/share/java/xpp3.jar:/usr/share/java/activeio-core.jar:/usr/share/java/slf4j-simple.jar"

	officialImage     = "apache/activemq-classic:5.17.6"
	officialLibraries = "/opt/apache-activemq/lib/*:/opt/apache-activemq/lib/optional/*"
)

//go:embed testdata/*.java
var sources embed.FS

// classes is the folder that compile fills.
var classes string

var compile = sync.OnceValue(func() (err error) {
	if classes, err = os.MkdirTemp("", "ferry-java-"); err != nil {
		return err
	}
	if err := os.CopyFS(classes, sources); err != nil {
		return err
	}
	// The official image has Java 11, and no compiler.
	for source, release := range map[string]string{"testdata/Broker.java": "11", "testdata/Client.java": "17"} {
		cmd := exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "--release", release, "-cp", libraries, "-d", ".", source)
		cmd.Dir = classes
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("javac: %w\n%s", err, output)
		}
	}
	return nil
})

func needJava(t testing.TB) {
	t.Helper()
	_, noCompiler := exec.LookPath("javac")
	_, noBroker := os.Stat(activeMQ)
	_, noXStream := os.Stat(xstream)
	if noCompiler != nil || noBroker != nil || noXStream != nil {
		testpeer.Missing(t, "ActiveMQ")
	}
	if err := compile(); err != nil {
		t.Fatal(err)
	}
}

// needJars gives the class path of a peer that comes from Maven.
func needJars(t testing.TB, peer string) string {
	t.Helper()
	needJava(t)
	dir := filepath.Join(testpeer.Dir(), peer)
	if _, err := os.Stat(dir); err != nil {
		testpeer.Missing(t, peer)
	}
	return dir + "/*"
}

// javaArgs spare the cores: one collector thread, and no optimising compiler.
func javaArgs(libraries, class string, args ...string) []string {
	return append([]string{
		"-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true",
		"-cp", classes + ":" + libraries, class,
	}, args...)
}

// JMS is a message as a Java application sees it.
type JMS struct {
	// Kind is text, bytes, map, stream, object (a String) or parcel (an object of
	// a class that the broker does not trust). For sending there is also zeros: as many bytes as Text says.
	Kind  string `json:"kind"`
	Text  string `json:"text"`
	Bytes []byte `json:"bytes"`
	// Map and Properties have values such as "String:eu", "Integer:7" and "byte[]:00ff".
	Map           map[string]string `json:"map"`
	Properties    map[string]string `json:"properties"`
	CorrelationID string            `json:"correlationID,omitempty"`
	// ReplyTo is such as "queue://replies".
	ReplyTo       string `json:"replyTo,omitempty"`
	Type          string `json:"type,omitempty"`
	Priority      int    `json:"priority"`
	NonPersistent bool   `json:"nonPersistent"`
	// TTL is for sending, in milliseconds.
	TTL int64 `json:"ttl"`

	// The client and the broker set these.
	ID            string `json:"id"`
	Timestamp     int64  `json:"timestamp"`
	Expiration    int64  `json:"expiration"`
	DeliveryCount int    `json:"deliveryCount"`
}

// SendJMS sends to a queue from Java, over OpenWire. It gives the messages with
// their ids and times. Each call takes about a second.
func (b *Broker) SendJMS(t testing.TB, queue string, messages ...JMS) []JMS {
	t.Helper()
	return b.runClient(t, messages, queue, "send")
}

// ReceiveJMS takes n messages from a queue in Java, with a selector unless it is empty.
func (b *Broker) ReceiveJMS(t testing.TB, queue, selector string, n int) []JMS {
	t.Helper()
	return b.runClient(t, nil, queue, strconv.Itoa(n), selector)
}

func (b *Broker) runClient(t testing.TB, input []JMS, args ...string) (output []JMS) {
	t.Helper()
	text, err := json.Marshal(input)
	if err != nil {
		t.Fatal(err)
	}
	var complaints bytes.Buffer
	cmd := exec.Command("java", javaArgs(libraries, "Client", append([]string{b.OpenWireAddress, User, Password}, args...)...)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(text), &complaints
	if text, err = cmd.Output(); err == nil {
		err = json.Unmarshal(text, &output)
	}
	if err != nil {
		t.Fatalf("the JMS client: %v\n%s", err, &complaints)
	}
	return output
}
