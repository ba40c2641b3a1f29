package stompserver

import (
	"bufio"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/base/budget"
)

func TestFullQueueRefusesAndKeepsTheConnectionAlive(t *testing.T) {
	t.Parallel()
	// The wait is longer than the client may be silent.
	f := start(t, func(s *setup) { s.queue.Quota.Messages, s.queue.SendTimeout = 1, 1500*time.Millisecond })
	c := f.connect("heart-beat:100,100")
	c.raw("SEND\ndestination:/queue/q\n\none\x00SEND\ndestination:/queue/q\nreceipt:r\n\ntwo\x00")
	before, err := bufio.NewReader(c.conn).ReadString(0)
	must(t, err)
	if !strings.HasPrefix(before, "\n\n\n") || !strings.Contains(before, "quota") || !strings.Contains(before, "receipt-id:r") {
		t.Fatalf("want heart-beats and then the refusal, got %q", before)
	}
	c.do("SEND destination:/queue/other", "")
	c.expectError("no heart-beat")
	c.expectEnd()
	f.expectStored("one")
}

func TestLargeBodyIsRefusedBeforeItHasCome(t *testing.T) {
	f := start(t, func(s *setup) { s.queue.MaxMessageSize = 100_000 })
	c, half := f.connect(), strings.Repeat("x", 150_000)
	for _, length := range []string{"content-length:300000\n", ""} {
		c.raw("SEND\ndestination:/queue/q\nreceipt:r\n" + length + "\n" + half)
		c.expectError("max_message_size")
		c.raw(half + "\x00")
	}
	c.refused(send, half[:100_001], "max_message_size")
	c.do(send, half[:100_000])
	f.expectStored(half[:100_000])
}

func TestBrokenOrSlowFramesEndOnlyTheirConnection(t *testing.T) {
	t.Parallel()
	f := start(t, func(s *setup) { s.socket.FrameTime = time.Second })
	const head = "SEND\ndestination:/queue/q\n"
	for text, words := range map[string]string{
		"GET / HTTP/1.1\r\n":                                       "no command",
		head + "no colon\n\n\x00":                                  "no colon",
		head + strings.Repeat("a:b\n", 1000):                       "more than 1000 headers",
		head + "a:" + strings.Repeat("b", 300<<10):                 "headers take more",
		head + "content-length:999999999999\n\n":                   "the limit is",
		head + "content-length:1\n\nab\x00":                        "no NUL",
		head + "receipt:" + strings.Repeat("r", 1025) + "\n\n\x00": "shorten it",
		head + "\nnever ends":                                      "not complete within",
	} {
		c := f.connect()
		c.raw(text)
		c.expectError(words)
		c.expectEnd()
	}
	f.connect().do(send, "fine")
	f.expectStored("fine")
}

func TestGreetingMustBeGoodAndPrompt(t *testing.T) {
	t.Parallel()
	f := start(t)
	for head, words := range map[string]string{
		send: "begin with CONNECT", "CONNECT accept-version:2.0": "1.0, 1.1 and 1.2", "CONNECT heart-beat:often": "two numbers",
	} {
		c := f.dial()
		c.post(head, "")
		c.expectError(words)
		c.expectEnd()
	}
	start(t, func(s *setup) { s.socket.ConnectTime = 50 * time.Millisecond }).dial().expectError("no whole CONNECT")
}

func TestCountsAreLimited(t *testing.T) {
	f := start(t, func(s *setup) { s.socket.Connections, s.Subscriptions, s.transactions, s.TemporaryQueues = 1, 2, 2, 2 })
	c := f.connect()
	f.dial().expectError("connections, which is the limit")
	for _, head := range []string{"SUBSCRIBE destination:/queue/q id:%d", "BEGIN transaction:%d", "SEND destination:/temp-queue/%d"} {
		c.do(fmt.Sprintf(head, 1), "")
		c.do(fmt.Sprintf(head, 2), "")
		c.refused(fmt.Sprintf(head, 3), "", "which is the limit")
	}
}

func TestMemoryIsSharedAndSmallMessagesAlwaysPass(t *testing.T) {
	f := start(t, func(s *setup) { s.budget, s.Memory, s.MemoryWait = budget.New(1<<20), 1<<20, time.Millisecond })
	hog, other, large := f.connect(), f.connect(), strings.Repeat("x", 700<<10)
	for _, free := range []func(){
		func() { hog.do("ABORT transaction:t", "") },
		func() { hog.do("COMMIT transaction:t", "") },
		func() {
			hog.refused(send+" transaction:t", large, "commit less")
			hog.refused("COMMIT transaction:t", "", "rolled back")
		},
		func() { hog.do("DISCONNECT", "") },
	} {
		hog.do("BEGIN transaction:t", "")
		hog.do(send+" transaction:t", large)
		other.refused(send, large, "try again later")
		other.do(send, "small")
		free()
		other.do(send, large)
		other.do(send, "small") // the large one's memory is back by now
	}
}

func TestPaddingIsNotKeptWithATransaction(t *testing.T) {
	c := start(t).connect("accept-version:1.0")
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	c.do("BEGIN transaction:t", "")
	before, padded := heap(), "SEND\ndestination:/queue/q\ntransaction:t\na:b"+strings.Repeat(" ", 15<<10)+"\n\n\x00"
	for range 2000 {
		c.raw(padded)
	}
	c.do(send+" transaction:t", "")
	if grown := heap() - before; grown > 15<<20 {
		t.Errorf("30 MiB of padding, which no limit counts, left %d bytes in memory", grown)
	}
}

func TestClientThatNeverReadsHoldsUpNoStopAndLosesNothing(t *testing.T) {
	t.Parallel()
	f := start(t, func(s *setup) { s.socket.WriteTime = time.Hour })
	large := strings.Repeat("x", 15<<20) // more than a socket holds
	f.connect().do(send, large)
	deaf := f.connect()
	deaf.do("SUBSCRIBE id:s destination:/queue/q ack:auto", "")
	must(t, deaf.in.Await())
	f.stop()
	f.expectStored(large)
}

func TestClientThatNeverReadsIsDroppedAndItsMessagesComeBack(t *testing.T) {
	t.Parallel()
	f := start(t, func(s *setup) { s.socket.WriteTime = time.Second })
	c, large := f.connect(), strings.Repeat("x", 15<<20) // more than a socket holds
	c.do(send, large)
	deaf := f.connect()
	deaf.do("SUBSCRIBE id:s destination:/queue/q ack:auto", "")
	must(t, deaf.in.Await())
	c.do(subscribe, "")
	if m := c.receive(large); m.Get("redelivered") != "true" {
		t.Errorf("got %v", m.Headers)
	}
}

func TestAnOpenTransactionDoesNotHoldUpItsOwnNextDelivery(t *testing.T) {
	f, large := start(t, func(s *setup) { s.budget = budget.New(1 << 20) }), strings.Repeat("x", 700<<10)
	c := f.connect()
	for range 3 {
		c.do(send, large)
	}
	c.do(subscribe+" activemq.prefetchSize:1", "")
	c.do("BEGIN transaction:t", "")
	for range 3 {
		m := c.expect("MESSAGE")
		c.do("SEND destination:/queue/out transaction:t", large)
		c.do("ACK transaction:t id:"+m.Get("ack"), "")
	}
	c.do("COMMIT transaction:t", "")
}
