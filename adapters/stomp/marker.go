package stomp

import (
	"context"
	"crypto/rand"
	"strconv"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/stomp"
)

const (
	markHeader = "ferry-mark"
	// serialHeader orders markers. Their marks do not, after a store is replaced.
	serialHeader = "ferry-serial"
	probeHeader  = "ferry-probe"
)

// marker is a message in a link's marker queue: the proof of one transaction.
type marker struct {
	mark   adapters.Mark
	serial uint64
}

// toMarkerQueue sends bytes. A text would come back with no length and cost each batch a nudge.
func (e *end) toMarkerQueue(headers ...string) *stomp.Frame {
	return stomp.New("SEND", append(headers, "destination", "/queue/"+e.markerQueue(), "persistent", "true", stomp.ContentLength, "0")...)
}

func (e *end) markerFrame(m marker) *stomp.Frame {
	return e.toMarkerQueue(markHeader, m.mark.String(), serialHeader, strconv.FormatUint(m.serial, 10))
}

func ackFrame(message *stomp.Frame) *stomp.Frame { return stomp.New("ACK", "id", message.Get("ack")) }

// readMarkers removes all but the newest marker, and gives that with the frames that would
// remove it too. It needs the lock. Only a probe that has come back shows
// that the queue has been read to its end.
func (e *end) readMarkers(ctx context.Context) (newest marker, acks []*stomp.Frame, err error) {
	c, id, probe := e.conn, e.conn.newSubscriptionID(), rand.Text()
	c.update(func() { c.inbox.reset(id) })
	err = c.call(ctx,
		stomp.New("SUBSCRIBE", "id", id, "destination", "/queue/"+e.markerQueue(), "ack", "client-individual", exclusiveConsumer, "true"),
		e.toMarkerQueue(probeHeader, probe))
	for found := false; err == nil && !found; {
		if err = c.await(ctx, func() bool { return len(c.inbox.frames) > 0 }); err != nil {
			break
		}
		var stale []*stomp.Frame
		for _, f := range c.takeInbox() {
			found = found || f.Get(probeHeader) == probe
			mark, noMark := adapters.ParseMark(f.Get(markHeader))
			serial, _ := strconv.ParseUint(f.Get(serialHeader), 10, 64)
			if noMark == nil && serial > newest.serial {
				stale, newest, acks = append(stale, acks...), marker{mark, serial}, []*stomp.Frame{ackFrame(f)}
			} else {
				stale = append(stale, ackFrame(f))
			}
		}
		err = c.post(stale...)
	}
	return newest, acks, err
}

// forgetMarkers leaves the queue empty. STOMP cannot delete it.
func (e *end) forgetMarkers(ctx context.Context) error {
	if err := e.reconnect(ctx, e.markerQueue()); err != nil {
		return err
	}
	_, acks, err := e.readMarkers(ctx)
	if err != nil {
		return err
	}
	return e.conn.call(ctx, append(acks, ping()...)...)
}
