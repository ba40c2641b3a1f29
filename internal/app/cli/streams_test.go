package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

func wantExit(t *testing.T, status int, words string, stdin io.Reader, stdout io.Writer, args ...string) {
	t.Helper()
	var stderr strings.Builder
	if got := Main(args, stdin, stdout, &stderr); got != status || !strings.Contains(stderr.String(), words) {
		t.Errorf("want status %d and %q, got %d and %.300q", status, words, got, stderr.String())
	}
}

func newStream(t *testing.T, config jetstream.StreamConfig) *natspeer.Stream {
	return natspeer.Start(t, natspeer.Options{}).NewStream(t, config)
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("the disk is full") }

func TestReceiveAcknowledgesNothingThatItCouldNotWrite(t *testing.T) {
	s := newStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	s.Publish(t, 1, func(int) []byte { return []byte("kept") })
	wantExit(t, exitFailed, "the disk is full; 1 message not acknowledged", http.NoBody, fullDisk{}, "receive", s.URL())
	if state := s.Info(t).State; state.Msgs != 1 || state.Consumers != 0 {
		t.Errorf("the stream has %d messages and %d consumers", state.Msgs, state.Consumers)
	}
}

func TestManyLinesGoAndComeBackInOrder(t *testing.T) {
	s := newStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	var lines []string
	for i := range 2500 {
		lines = append(lines, fmt.Sprint(i))
	}
	wantExit(t, exitDone, "sent 2,500 messages", strings.NewReader(strings.Join(lines, "\n")), io.Discard, "send", s.URL())
	if !slices.Equal(s.Bodies(t), lines) {
		t.Error("the stream holds other lines")
	}
	var out strings.Builder
	wantExit(t, exitDone, "", http.NoBody, &out, "receive", s.URL(), "--count", "2499")
	if !slices.Equal(strings.Fields(out.String()), lines[:2499]) {
		t.Error("other lines were printed")
	}
}

func TestSendDoesNotWaitForMoreInput(t *testing.T) {
	s := newStream(t, jetstream.StreamConfig{})
	keyboard := readerFunc(func([]byte) (int, error) {
		if n := s.Count(t); n != 1 {
			t.Errorf("%d messages were sent while input was awaited", n)
		}
		return 0, errors.New("the keyboard is gone")
	})
	input := io.MultiReader(strings.NewReader("typed\nhalf a li"), keyboard)
	wantExit(t, exitFailed, "the keyboard is gone\nferry: sent 1 message\n", input, io.Discard, "send", s.URL())
}

func TestSendNamesTheLineAtWhichTheTargetWasFull(t *testing.T) {
	s := newStream(t, jetstream.StreamConfig{MaxMsgs: 2, Discard: jetstream.DiscardNew})
	wantExit(t, exitFailed, "line 4: ", strings.NewReader("a\n\nb\nc\nd\n"), io.Discard, "send", s.URL())
	if got := s.Bodies(t); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("the stream holds %q", got)
	}
}

func TestALineHasALimit(t *testing.T) {
	s := newStream(t, jetstream.StreamConfig{})
	longest := `{"body":"x"}` + strings.Repeat(" ", maxLine-len(`{"body":"x"}`))
	input := strings.NewReader(longest + "\r\n" + longest + " \r\n")
	wantExit(t, exitFailed, "line 2: longer than 32 MiB; each line is one message\nferry: sent 1 message\n", input, io.Discard, "send", s.URL(), "--json")
}

func TestOneBridgeIsNamedForItsDestinationsAlone(t *testing.T) {
	name := func(from, to string) string {
		source, sourceErr := adapters.ParseEndpoint(from)
		target, targetErr := adapters.ParseEndpoint(to)
		if err := errors.Join(sourceErr, targetErr); err != nil {
			t.Fatal(err)
		}
		return bridgeName(source, target)
	}
	const from, to = "amqp://a?queue=q", "nats://b?stream=S"
	first := name(from, to)
	if first != "run-ab1b5498077b" {
		t.Errorf("the name is now %s, so existing stores would lose their journals", first)
	}
	if got := name("amqps://u:p@c,d:1/%2F?create=true&Queue=q", "nats://e?stream=S&tls=true"); got != first {
		t.Errorf("other hosts and options give %s", got)
	}
	for _, pair := range [][2]string{{to, from}, {"amqp://a/v?queue=q", to}, {"amqp://a?exchange=q", to}, {from, to + "&subject=x"}} {
		if name(pair[0], pair[1]) == first {
			t.Errorf("%s shares the journal", pair)
		}
	}
}
