package nats

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// pullLife is the longest that a pull request stays open, and idleLife the same
	// after one that brought nothing. Drain may have to wait it out, and so may the
	// next connection.
	pullLife, idleLife = 500 * time.Millisecond, time.Second
	// A pull request asks for no more than this, since the server drops a client
	// for which 64 MiB are waiting.
	maxPullMessages, maxPullBytes = 1 << 16, 16 << 20
)

// pull is a reader's latest request for messages. One is open at a time.
type pull struct {
	number int
	// messages and bytes are what may still come. Bytes below zero: no bound.
	messages, bytes int
	// heard is when it was made, or last brought something.
	heard time.Time
	// tooSmall is set if it ended at a message that did not fit its bytes.
	tooSmall bool
	// brought is set once a message has come.
	brought bool
	// afterPause is set until the first message comes, if the reader had stopped
	// asking for a while.
	afterPause bool
}

func (p *pull) open() bool { return p.messages > 0 && p.bytes != 0 }

func (p *pull) paused() bool { return p.afterPause || !p.open() && time.Since(p.heard) > pullLife }

// request asks for as much as the limit has room for. It needs r.mu.
func (r *reader) request() {
	if r.pull.open() {
		return
	}
	batchMessages, batchBytes := bound(r.limit.Messages, maxPullMessages), bound(r.limit.Bytes, maxPullBytes)
	messages := batchMessages*(1+r.limit.Ahead) - len(r.queue.messages)
	bytes := batchBytes*(1+r.limit.Ahead) - r.queue.bytes
	if r.limit.Ahead > 0 {
		messages, bytes = messages-r.unackedMessages, bytes-r.unackedBytes
	}
	// With messages in hand there is time to wait for room worth a round trip.
	if messages <= 0 || bytes <= 0 || len(r.queue.messages) > 0 && (messages < batchMessages/2 || bytes < batchBytes/2) {
		return
	}
	config := r.consumer.Config
	messages = min(messages, bound(config.MaxRequestBatch, maxPullMessages))
	bytes = min(bytes, bound(config.MaxRequestMaxBytes, maxPullBytes))
	if r.pull.tooSmall {
		messages, bytes = 1, 0
	}
	life := r.nextLife()
	r.pull = pull{
		number: r.pull.number + 1, messages: messages, bytes: cmp.Or(bytes, -1),
		heard: time.Now(), afterPause: r.pull.paused(),
	}
	// With no_wait the request ends as soon as it has brought anything, so the
	// Drain that follows each Receive in polling does not wait.
	body := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d,"no_wait":%t}`, messages, bytes, life, r.limit.Ahead == 0)
	if err := r.on.nc.PublishRequest(r.on.pullSubject(r.consumer.Name), r.inbox+strconv.Itoa(r.pull.number), body); err != nil {
		r.on.abort(r.on.fault(err))
	}
}

// nextLife has all readers' requests end together, so that an idle instance wakes
// once for them. It needs r.mu.
func (r *reader) nextLife() time.Duration {
	period := pullLife
	if r.pull.number > 0 && !r.pull.brought && r.on.link.Timeout > 2*idleLife {
		period = idleLife
	}
	return max(time.Until(time.Now().Truncate(period).Add(period)), pullLife/10)
}

// bound is n, unless that is unset or above the limit.
func bound(n, limit int) int {
	if n <= 0 {
		return limit
	}
	return min(n, limit)
}

func (s *stream) pullSubject(consumer string) string {
	return s.place.api() + "CONSUMER.MSG.NEXT." + s.config.Name + "." + consumer
}

// countArrival needs r.mu.
func (r *reader) countArrival(size int) {
	r.pull.messages--
	r.pull.bytes -= size
	r.pull.heard, r.pull.afterPause, r.pull.brought = time.Now(), false, true
	if !r.pull.open() {
		r.queue.wake()
		if r.ahead {
			r.request()
		}
	}
}

// noteStatus takes the server's word on a pull request.
func (r *reader) noteStatus(in *nats.Msg) {
	status, description := in.Header.Get(statusHeader), in.Header.Get("Description")
	tooSmall := strings.Contains(description, "Exceeds MaxBytes")
	tooEarly := status == noResponders && r.on.awaitRoute(r.started)
	ended := status == "404" || status == "408" || description == "Batch Completed" || tooSmall || tooEarly
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case status == noResponders && !tooEarly || description == "Consumer Deleted":
		r.on.abort(r.errConsumerGone())
	case !ended:
		r.on.abort(fmt.Errorf("consumer %q of stream %q stopped delivering: %s %s", r.consumer.Name, r.on.config.Name, status, description))
	case in.Subject == r.inbox+strconv.Itoa(r.pull.number):
		// In a cluster this can overtake messages, so the request stays open for
		// those that the server says it has sent.
		unsent, err := strconv.Atoi(in.Header.Get("Nats-Pending-Messages"))
		if err != nil {
			unsent = r.pull.messages
		}
		r.pull.messages -= unsent
		r.pull.heard, r.pull.tooSmall = time.Now(), tooSmall
		r.queue.wake()
	}
}

// checkPull ends the connection if the open request has been lost. A large
// message on a slow link is no loss: bytes still come. It needs r.mu.
func (r *reader) checkPull() {
	if r.pull.open() && time.Since(r.pull.heard) > answerWait && time.Since(*r.on.socket.lastRead.Load()) > answerWait/2 {
		r.on.abort(fmt.Errorf("no answer from consumer %q of stream %q for %s", r.consumer.Name, r.on.config.Name, answerWait))
	}
}

// keepAlive keeps the server from removing a consumer as unused while the bridge waits
// for its target. It asks for one byte, which no message fits.
func (r *reader) keepAlive(threshold time.Duration) {
	const beats = 4
	ticker := time.NewTicker(max(threshold/beats, pullLife/10))
	defer ticker.Stop()
	for {
		select {
		case <-r.on.life.Done():
			return
		case <-ticker.C:
		}
		r.mu.Lock()
		if !r.pull.open() {
			// A broken connection shows at the next Receive.
			_ = r.on.nc.PublishRequest(r.on.pullSubject(r.consumer.Name), r.inbox+"alive", []byte(`{"batch":1,"max_bytes":1,"no_wait":true}`))
		}
		r.mu.Unlock()
	}
}
