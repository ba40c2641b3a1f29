package activemqpeer

import (
	"bufio"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
)

// ArtemisBroker speaks STOMP and AMQP 1.0 at its Address.
type ArtemisBroker struct {
	*testpeer.Process
	Address string
}

// Where Artemis keeps its messages.
const (
	InMemory = false
	OnDisk   = true
)

// Artemis starts that other broker until the test ends.
func Artemis(t testing.TB, onDisk bool) ArtemisBroker {
	t.Helper()
	jars, address := needJars(t, "artemis-2.57.0"), testnet.Address(testnet.Ports(t))
	answers, output, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer answers.Close()
	var log strings.Builder
	process, err := testpeer.Program{
		Path: "java", Args: javaArgs(jars, filepath.Join(classes, "testdata", "Artemis.java"), address, strconv.FormatBool(onDisk)),
		Env: []string{"_JAVA_OPTIONS=" + os.Getenv("_JAVA_OPTIONS")},
		Dir: t.TempDir(), Stdout: output, Stderr: &log, OnHost: true,
	}.Start()
	if _ = output.Close(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	defer time.AfterFunc(patience, process.Kill).Stop()
	if _, err := bufio.NewReader(answers).ReadString('\n'); err != nil {
		<-process.Ended()
		t.Fatalf("Artemis has ended\n%s", &log)
	}
	return ArtemisBroker{process, address}
}
