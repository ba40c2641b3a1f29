package broker

import (
	"slices"
	"time"
)

// maxLinger bounds what linger adds to a delivery or an acknowledgement.
const maxLinger = time.Millisecond

func isSend(c *change) bool { return len(c.arrivals) > 0 }

// hasLoneSend says whether a group looks like that of one producer that waits for each answer.
func hasLoneSend(group []*change) bool {
	first := slices.IndexFunc(group, isSend)
	return first >= 0 && !slices.ContainsFunc(group[first+1:], isSend)
}

// linger gives such a producer a moment to send again. Its send would otherwise wait
// behind a sync made only for the consumer of its last one, and so take two.
func (b *Broker) linger(patience time.Duration) {
	timeout := time.NewTimer(min(patience, maxLinger))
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
			return
		}
	}
}
