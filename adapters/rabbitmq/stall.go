package rabbitmq

import (
	"sync/atomic"
	"time"
)

// A quorum queue with no leader or no majority confirms nothing. Its messages wait in the
// channel and are lost with it, while the witness has their copies. So does a classic queue
// on a node that is cut off. That looks like a silent link, but the broker still speaks.

// credit is how many messages RabbitMQ reads at least, before a queue that is behind stops the whole connection.
const credit = 200

// progress counts the messages of a connection.
type progress struct {
	sent, answered atomic.Int64
	// staged is what sent was at the latest commit.
	staged atomic.Int64
}

// due counts the messages that RabbitMQ should answer once it has read what was written.
func (t *target) due() int64 {
	if t.transacts() {
		return t.progress.staged.Load() - t.progress.answered.Load()
	}
	return t.progress.sent.Load() - t.progress.answered.Load()
}

// watchForStalls runs until the connection ends.
func (t *target) watchForStalls() {
	period := min(max(t.conn.link.Timeout/8, time.Second/4), time.Second)
	for t.conn.rest(period) {
		answered := t.progress.answered.Load()
		waiting := func() bool { return t.progress.answered.Load() == answered && t.due() > 0 }
		// The last wait lets confirms follow a sign of life, as they do when a pause ends.
		if !waiting() || !t.conn.rest(period) || !t.brokerSpeaks(waiting) || !t.conn.rest(period) || !waiting() ||
			t.conn.alarm.Load() != nil || !t.canary.health.CompareAndSwap(int32(sound), int32(stalled)) {
			continue
		}
		for shown := false; waiting(); {
			if shown = shown || t.showHealth() == nil; !t.conn.rest(period / 10) {
				return
			}
		}
		if !t.troubled.Load() && t.canary.health.CompareAndSwap(int32(stalled), int32(sound)) {
			_ = t.showHealth() // a failure errs towards doubt
		}
	}
}

// brokerSpeaks waits, while messages do, for a sign that they have reached the broker and that its answers reach Ferry.
func (t *target) brokerSpeaks(waiting func() bool) bool {
	if !waiting() {
		return false
	}
	var answered atomic.Bool
	heard := t.conn.socket.reads.Load()
	t.conn.workers.Go(func() { answered.Store(t.conn.ping() == nil) })
	for waiting() && t.conn.rest(20*time.Millisecond) {
		// Where the broker may have stopped reading, a heartbeat has to do. It reads all of a transaction.
		if answered.Load() || !t.transacts() && t.due() >= credit && t.conn.socket.reads.Load() > heard {
			return true
		}
	}
	return false
}
