package queues

import (
	"slices"
	"time"
)

const (
	// Linger adds to a delivery or an acknowledgement at most the time of a few
	// commits, and never more than maxLinger.
	lingerCommits = 4
	maxLinger     = time.Millisecond
	// afterAMiss is how often it is then left out: the producer may be waiting for
	// that very delivery, as for a reply.
	afterAMiss = 4
)

func isSend(c *change) bool { return len(c.arrivals) > 0 }

// hasLoneSend says whether a group looks like that of one producer that waits for each answer.
func hasLoneSend(group []*change) bool {
	first := slices.IndexFunc(group, isSend)
	return first >= 0 && !slices.ContainsFunc(group[first+1:], isSend)
}

// linger gives such a producer a moment to send again. Its send would otherwise wait
// behind a sync made only for the consumer of its last one, and so take two.
func (b *Broker) linger(commitTook time.Duration) {
	if b.writer.brisk > 0 {
		b.writer.brisk--
		return
	}
	timeout := time.NewTimer(min(lingerCommits*commitTook, maxLinger))
	defer timeout.Stop()
	for {
		b.mu.Lock()
		sent := slices.ContainsFunc(b.writer.queue, isSend)
		b.mu.Unlock()
		if sent {
			return
		}
		select {
		case <-b.writer.wake:
		case <-timeout.C:
			b.writer.brisk = afterAMiss
			return
		}
	}
}
