package nats

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/qos"
)

func wantOutcomes(t *testing.T, proof adapters.Proof, accepted, inDoubt, notLanded int) {
	t.Helper()
	want := slices.Concat(slices.Repeat([]adapters.Outcome{adapters.Accepted}, accepted),
		slices.Repeat([]adapters.Outcome{adapters.Unknown}, inDoubt), slices.Repeat([]adapters.Outcome{adapters.TryLater}, notLanded))
	if !slices.Equal(proof.Outcomes, want) || (inDoubt > 0) != (proof.Doubt != "") {
		t.Fatalf("the proof is %v (%q), want %v", proof.Outcomes, proof.Doubt, want)
	}
}

// forward delivers items in batches as the engine does, with three in flight,
// and says how often it had to connect again. None of those may need a delay.
func (b *bridge) forward(target adapters.Target, items []adapters.Item) (reopened int) {
	b.t.Helper()
	for len(items) > 0 {
		sent := items[:min(300, len(items))]
		var waits []func() adapters.Report
		for batch := range slices.Chunk(sent, 100) {
			waits = append(waits, target.Send(soon(b.t), batch))
		}
		var results []adapters.Result
		var failure error
		for _, wait := range waits {
			report := wait()
			b.keep(report.State)
			results, failure = append(results, report.Results...), errors.Join(failure, report.Err)
		}
		var left []adapters.Item
		for i, result := range results {
			if result.Outcome != adapters.Accepted {
				left = append(left, sent[i])
			}
		}
		if items = append(left, items[len(sent):]...); failure != nil {
			if !errors.Is(failure, adapters.ErrSplit) {
				b.t.Fatalf("the bridge would wait: %v", failure)
			}
			must(b.t, target.Close())
			target, _ = b.openTarget()
			reopened++
		}
	}
	return reopened
}

// keepWriting publishes "other" to a subject until stop is called.
func keepWriting(t *testing.T, peer *natspeer.Peer, subject string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	_, err := peer.JetStream.Publish(ctx, subject, []byte("other"))
	must(t, err)
	writer.Go(func() {
		for ctx.Err() == nil {
			_, _ = peer.JetStream.Publish(ctx, subject, []byte("other"))
		}
	})
	stop = func() { cancel(); writer.Wait() }
	t.Cleanup(stop)
	return stop
}

func withoutOthers(bodies []string) []string {
	return slices.DeleteFunc(bodies, func(body string) bool { return body == "other" })
}

func TestSharedStreamKeepsOrderWithoutReconnecting(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{Cluster: true})
	for _, config := range []jetstream.StreamConfig{
		{}, {AllowAtomicPublish: true}, {Replicas: 3}, {Replicas: 3, AllowAtomicPublish: true}, {Retention: jetstream.WorkQueuePolicy},
	} {
		t.Run(fmt.Sprint(config.Retention, config.Replicas, config.AllowAtomicPublish), func(t *testing.T) {
			stream := peer.NewStream(t, config)
			stop := keepWriting(t, peer, stream.Subject)
			b := newBridge(t, stream.URL())
			target, _ := b.openTarget()
			if reopened := b.forward(target, b.items(1, 500)); reopened > 0 {
				t.Errorf("connected again %d times", reopened)
			}
			stop()
			wantBodies(t, withoutOthers(stream.Bodies(t)), numbers(1, 500))
		})
	}
}

func TestPipelineReturnsWhenOtherWritersAreGone(t *testing.T) {
	t.Parallel()
	stream := natspeer.Start(t, natspeer.Options{}).NewStream(t, jetstream.StreamConfig{})
	b := newBridge(t, stream.URL())
	target, _ := b.openTarget()
	sent := 0
	// On one replica, only pipelined messages expect an id.
	pipelined := func() bool {
		b.deliver(target, b.items(sent+1, sent+3))
		sent += 3
		last, err := stream.Handle(t).GetLastMsgForSubject(soon(t), stream.Subject)
		must(t, err)
		return last.Header.Get(jetstream.ExpectedLastMsgIDHeader) != ""
	}
	if !pipelined() {
		t.Fatal("a stream with no other writer is not pipelined")
	}
	publish(t, stream, "other")
	eventually(t, "the pipeline is back", pipelined)
	wantBodies(t, withoutOthers(stream.Bodies(t)), numbers(1, sent))
}

// The other writer fills just the place of one message, so that the next finds the sequence that it expects.
func TestWriterThatAppearsBreaksNoOrder(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{Cluster: true})
	for _, config := range []jetstream.StreamConfig{{}, {Retention: jetstream.WorkQueuePolicy}, {Replicas: 3}} {
		config.Duplicates = shortWindow
		stream := peer.NewStream(t, config)
		b := newBridge(t, stream.URL())
		var once sync.Once
		b.adapter = New(Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return intruder{conn, &once, stream.Subject}, err
		}})
		target, _ := b.openTarget()
		if reopened := b.forward(target, b.items(1, 100)); reopened > 1 {
			t.Errorf("connected again %d times", reopened)
		}
		got := stream.Bodies(t)
		wantBodies(t, got, slices.Concat(numbers(1, 20), []string{"other"}, numbers(21, 100)))
		b.wantNoWarning()
	}
}

// intruder is a link that puts another's publish right behind the message "20".
type intruder struct {
	net.Conn
	once    *sync.Once
	subject string
}

func (i intruder) Write(p []byte) (int, error) {
	const twenty = "\r\n\r\n20\r\n"
	out := string(p)
	if strings.Contains(out, twenty) {
		i.once.Do(func() { out = strings.Replace(out, twenty, twenty+"PUB "+i.subject+" 5\r\nother\r\n", 1) })
	}
	_, err := i.Conn.Write([]byte(out))
	return len(p), err
}

func TestTwinLeadsBackToRecoverWhichShowsItsMarks(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{})
	for _, atomic := range []bool{false, true} {
		stream := peer.NewStream(t, jetstream.StreamConfig{AllowAtomicPublish: atomic})
		b, twin := newBridge(t, stream.URL()), newBridge(t, stream.URL())
		target, _ := b.openTarget()
		b.deliver(target, b.items(1, 100))

		twin.run = 8
		twinTarget, proof := twin.openTarget()
		if want := []adapters.Mark{{Run: 7, Number: 100}}; !slices.Equal(proof.Marks, want) {
			t.Fatalf("an empty store sees the marks %v, want %v", proof.Marks, want)
		}
		twin.deliver(twinTarget, twin.items(101, 105))

		report := b.send(target, b.items(101, 110))
		if wantError(t, report.Err, "another Ferry"); count(report, adapters.TryLater) != 10 {
			t.Fatalf("sent beside a twin: %v", report.Results)
		}
		if _, proof = b.openTarget(); !slices.Equal(proof.Marks, []adapters.Mark{{Run: 8, Number: 105}}) {
			t.Fatalf("the proof has the marks %v, want the twin's", proof.Marks)
		}
	}
}

func TestTwinIsNoticedAmongBusyWriters(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{})
	keepWriting(t, peer, stream.Subject)
	b, twin := newBridge(t, stream.URL()), newBridge(t, stream.URL())
	twin.run = 8
	target, _ := b.openTarget()
	b.deliver(target, b.items(1, 200))
	twinTarget, _ := twin.openTarget()
	next := 200
	eventually(t, "one of the two stops", func() bool {
		next++
		err := errors.Join(twin.send(twinTarget, twin.items(next, next)).Err, b.send(target, b.items(next, next)).Err)
		if err != nil {
			wantError(t, err, "another Ferry")
		}
		return err != nil
	})
}

func TestProofFindsMessagesAmongOthers(t *testing.T) {
	t.Parallel()
	stream := natspeer.Start(t, natspeer.Options{}).NewStream(t, jetstream.StreamConfig{Duplicates: shortWindow})
	b := newBridge(t, stream.URL())
	target, _ := b.openTarget()
	others := func(int) *nats.Msg { return &nats.Msg{Header: nats.Header{statusHeader: {"404"}}} }
	stream.PublishMsgs(t, 50, others)
	b.crashAfter(target, b.items(1, 10))
	stream.PublishMsgs(t, 5000, others)
	b.checkpoint.Unanswered = b.items(1, 15)
	_, proof := b.openTarget()
	wantOutcomes(t, proof, 10, 0, 5)
	if left := consumers(t, stream, ""); len(left) > 0 {
		t.Errorf("recovery left the consumers %v", left)
	}
}

func TestStragglersThatLandAfterAProofAreNotSentAgain(t *testing.T) {
	t.Parallel()
	stream := natspeer.Start(t, natspeer.Options{}).NewStream(t, jetstream.StreamConfig{Retention: jetstream.LimitsPolicy, Duplicates: shortWindow})
	dead, b := newBridge(t, stream.URL()), newBridge(t, stream.URL())
	deadTarget, _ := dead.openTarget()
	b.checkpoint.State, b.checkpoint.Unanswered = dead.checkpoint.State, b.items(1, 50)
	target, proof := b.openTarget()
	wantOutcomes(t, proof, 0, 0, 50)
	dead.deliver(deadTarget, dead.items(1, 40))
	time.Sleep(3 * shortWindow)

	// Through two more connections, with other batches than before.
	b.deliver(target, b.items(1, 7))
	b.openTarget()
	if target, proof = b.openTarget(); len(proof.Marks) > 0 {
		t.Errorf("stragglers show as the marks %v", proof.Marks)
	}
	b.deliver(target, b.items(8, 60))
	wantBodies(t, stream.Bodies(t), numbers(1, 60))
}

func TestMessagesThatAreGoneAreSettledByTheWindowOrInDoubt(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int{1, 3} {
		peer := natspeer.Start(t, natspeer.Options{Cluster: replicas > 1})
		// crash leaves 15 unanswered. Ten have landed, and the stream has let them go.
		crash := func(window time.Duration) (*bridge, *natspeer.Stream) {
			stream := peer.NewStream(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy, Replicas: replicas, Duplicates: window})
			b := newBridge(t, stream.URL())
			target, _ := b.openTarget()
			b.crashAfter(target, b.items(1, 10))
			b.checkpoint.Unanswered = b.items(1, 15)
			return b, stream
		}
		b, stream := crash(time.Hour)
		publish(t, stream, slices.Repeat([]string{"other"}, 20)...)
		target, proof := b.openTarget()
		wantOutcomes(t, proof, 10, 0, 5)
		if b.deliver(target, b.items(11, 15)); stream.Info(t).State.LastSeq != 35 {
			t.Errorf("the stream took %d messages, want 35", stream.Info(t).State.LastSeq)
		}

		b, _ = crash(shortWindow)
		unanswered, state := b.checkpoint.Unanswered, b.checkpoint.State
		eventually(t, "the window has closed", func() bool {
			b.checkpoint.Unanswered, b.checkpoint.State = unanswered, state
			_, proof = b.openTarget()
			return !slices.Contains(proof.Outcomes, adapters.Accepted)
		})
		wantOutcomes(t, proof, 0, 10, 5)

		if replicas == 1 {
			b, _ = crash(time.Hour)
			peer.Restart(t)
			_, proof = b.openTarget()
			wantOutcomes(t, proof, 0, 10, 5)
		}
	}
}

func TestRecreatedTargetLeavesUnansweredMessagesInDoubt(t *testing.T) {
	t.Parallel()
	stream := natspeer.Start(t, natspeer.Options{}).NewStream(t, jetstream.StreamConfig{})
	b := newBridge(t, stream.URL())
	target, _ := b.openTarget()
	b.crashAfter(target, b.items(1, 10))
	stream.Delete(t)
	stream.Create(t)
	target, proof := b.openTarget()
	wantOutcomes(t, proof, 0, 10, 0)
	wantError(t, errors.New(b.warned()), stream.Name, "created again")
	b.deliver(target, b.items(1, 10))
	wantBodies(t, stream.Bodies(t), numbers(1, 10))
}

func TestFullStreamTakesWhatFitsAndMakesTheRestWait(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{Cluster: true})
	for _, config := range []jetstream.StreamConfig{{}, {AllowAtomicPublish: true}, {Replicas: 3}, {Replicas: 3, AllowAtomicPublish: true}} {
		config.MaxMsgs, config.Discard = 13, jetstream.DiscardNew
		stream := peer.NewStream(t, config)
		b := newBridge(t, stream.URL())
		target, _ := b.openTarget()
		report := b.send(target, b.items(1, 100))
		wantError(t, report.Err, stream.Name, "full")
		if count(report, adapters.Accepted) != 13 || count(report, adapters.TryLater) != 87 || errors.Is(report.Err, adapters.ErrSplit) {
			t.Fatalf("%+v: %v", config, report)
		}
		wantBodies(t, stream.Bodies(t), numbers(1, 13))
	}
}

func TestForbiddenPublishWaitsAndNamesTheSubject(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{User: "admin", Password: "a", Configure: func(o *server.Options) {
		o.Username, o.Password = "", ""
		o.Users = []*server.User{{Username: "admin", Password: "a"}, {Username: "ferry", Password: "f", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Allow: []string{"$JS.API.>"}},
		}}}
	}})
	stream := peer.NewStream(t, jetstream.StreamConfig{})
	for _, query := range []string{stream.Query(), "core=true&subject=" + stream.Subject} {
		b := newBridge(t, "nats://ferry:f@"+peer.Addresses[0]+"?"+query)
		target, _ := b.openTarget()
		report := b.send(target, b.items(1, 10))
		if wantError(t, report.Err, "Permissions Violation", stream.Subject); count(report, adapters.TryLater) != 10 {
			t.Errorf("%s: %v", query, report.Results)
		}
	}
}

func TestScreenRefusesEachBadSubjectByName(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{})
	stream := peer.NewStream(t, jetstream.StreamConfig{Subjects: []string{"orders.*", "bills.>"}})
	b := newBridge(t, peer.URL("stream="+stream.Name))
	target, _ := b.openTarget()
	for _, subject := range []string{"a b", "", "prices.eu", "orders.eu.north", "orders.*", "bills..eu", "bills.\r\nPUB", "bills"} {
		wantError(t, target.Screen(&message.Message{Subject: subject}), fmt.Sprintf("%q", subject))
	}
	longest := "bills." + strings.Repeat("x", maxSubject-len("bills."))
	wantError(t, target.Screen(&message.Message{Subject: longest + "x"}), "longer than")

	items := b.items(1, 3)
	for i, subject := range []string{"orders.eu", longest, "bills.a.b"} {
		items[i].Message.Subject = subject
		must(t, target.Screen(items[i].Message))
	}
	b.deliver(target, items)
	for i, m := range stream.Messages(t) {
		if m.Subject != items[i].Message.Subject {
			t.Errorf("message %d is on %q", i, m.Subject)
		}
	}
}

func TestLargestMessageThatScreenAdmitsArrives(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{})
	for _, config := range []jetstream.StreamConfig{{}, {MaxMsgSize: 300}, {MaxMsgSize: 300, AllowAtomicPublish: true}} {
		b := newBridge(t, peer.NewStream(t, config).URL())
		b.run = 1<<64 - 1
		target, _ := b.openTarget()
		m := &message.Message{Body: make([]byte, bound(int(config.MaxMsgSize), 1<<20))}
		for target.Screen(m) != nil {
			m.Body = m.Body[1:]
		}
		items := b.items(1<<62, 1<<62+4)
		items[2].Message = m
		b.deliver(target, items)
	}
}

func TestNoIDIsSentBelowExactlyOnce(t *testing.T) {
	t.Parallel()
	stream := natspeer.Start(t, natspeer.Options{}).NewStream(t, jetstream.StreamConfig{})
	b := newBridge(t, stream.URL())
	b.checkpoint.Level = qos.DuplicateOkay
	target, _ := b.openTarget()
	items := b.items(1, 1)
	items[0].Message.ID = "order-1"
	b.deliver(target, items)
	b.deliver(target, items)
	if got := stream.Messages(t); len(got) != 2 || got[0].Header.Get(jetstream.MsgIDHeader) != "" || got[0].Header.Get(idHeader) != "order-1" {
		t.Fatalf("the stream holds %+v", got)
	}
}

func TestBothEndsGoOnAfterLeadersChangeAndServersRestart(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{Cluster: true})
	stream := peer.NewStream(t, jetstream.StreamConfig{Replicas: 3, Duplicates: shortWindow})
	writer, reader := newBridge(t, stream.URL()), newBridge(t, stream.URL())
	for round, upset := range []func(){
		func() {
			_, err := peer.Conn.Request("$JS.API.STREAM.LEADER.STEPDOWN."+stream.Name, nil, patience)
			must(t, err)
		},
		func() { peer.Restart(t) },
	} {
		first := 200*round + 1
		target, _ := writer.openTarget()
		writer.crashAfter(target, writer.items(first, first+199))
		source, _ := reader.openSource()
		wantBodies(t, reader.takeBodies(source, 100), numbers(first, first+99))
		must(t, source.Close())
		leader := stream.Info(t).Cluster.Leader
		upset()
		eventually(t, "there is a new leader", func() bool { return round > 0 || stream.Info(t).Cluster.Leader != leader })
		_, proof := writer.openTarget()
		wantOutcomes(t, proof, 200, 0, 0)
		source, _ = reader.openSource()
		wantBodies(t, reader.takeBodies(source, 100), numbers(first+100, first+199))
	}
	if warned := writer.warned() + reader.warned(); warned != "" {
		t.Error(warned)
	}
}

func TestMoveToAStreamOfOtherSubjectsEndsInDoubtAndNotInErrors(t *testing.T) {
	peer, before := newStream(t, jetstream.StreamConfig{})
	b := newBridge(t, peer.URL("stream="+before.Name))
	target, _ := b.openTarget()
	items := b.items(1, 1)
	items[0].Message.Subject = before.Subject
	b.crashAfter(target, items)

	after := peer.NewStream(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy})
	publish(t, after, "gone")
	b.link.Endpoint = endpoint(t, peer.URL("stream="+after.Name))
	_, proof := b.openTarget()
	wantOutcomes(t, proof, 0, 1, 0)
}
