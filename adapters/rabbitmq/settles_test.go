package rabbitmq

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
	"github.com/ferry/ferry/qos"
)

// stall stops a quorum queue's process for two seconds, as a slow disk would.
func (r *rig) stall(queue string) {
	r.Ctl(r.T, "eval", fmt.Sprintf("Q = '%%2F_%s', ok = sys:suspend(Q), timer:apply_after(2000, sys, resume, [Q]).", queue))
}

func TestAStalledQuorumQueueLosesNoConfirmedAck(t *testing.T) {
	const prefetch, acks = 64, 50
	wide, narrow := adapters.Limit{Messages: 1, Bytes: 1 << 20, Ahead: prefetch - 1}, adapters.Limit{Messages: 1, Bytes: 1 << 20}
	cases := map[string]struct {
		level qos.Level
		count int
		// limit is the one that holds once the prefetch has come.
		limit adapters.Limit
	}{
		"at-most-once":           {qos.AtMostOnce, acks + 5, wide},
		"exactly-once":           {qos.ExactlyOnce, acks + 5, wide},
		"with a backlog":         {qos.ExactlyOnce, 3 * prefetch, wide},
		"with the consumer gone": {qos.ExactlyOnce, 3 * prefetch, narrow},
	}
	onEachBroker(t, func(r *rig) {
		sideBySide(r.T, slices.Sorted(maps.Keys(cases)), func(t *testing.T, name string) {
			r, c := newRig(t, r.Version), cases[name]
			r.checkpoint = adapters.Checkpoint{Level: c.level, State: encodeState(sourceState{Ceiling: prefetch})}
			queue := r.useQueue(rabbitpeer.Quorum, nil)
			r.PublishMany(t, "", queue, c.count, numbered)
			proxy, s := r.proxied(), r.source()
			first := r.receive(s, wide)
			r.eventually("the prefetch has come", func() bool { return r.Count(t, queue) == max(0, c.count-prefetch) })
			second := r.receive(s, c.limit)

			r.stall(queue)
			taken := slices.Concat(r.ack(first), r.ack(second))
			for len(taken) < acks {
				taken = append(taken, r.ack(r.receive(s, c.limit))...)
			}
			proxy.Cut()

			r.eventually("the rest is back", func() bool {
				counts := r.Inspect(t, queue)
				return counts.Consumers == 0 && counts.Messages >= c.count-acks
			})
			rest := r.bodiesIn(queue)
			if rest[0] != strconv.Itoa(acks+1) {
				t.Fatalf("after %d acks came message %s", acks, rest[0])
			}
			r.wantCount(append(bodiesOf(taken), rest...), c.count)
		})
	})
}

func TestWaitingForSettlesKeepsOrderWhileBurstsCome(t *testing.T) {
	const count, burst = 400, 25
	queues := map[string]amqp.Table{"plain": nil, "single active consumer": {"x-single-active-consumer": true}}
	onEachBroker(t, func(r *rig) {
		sideBySide(r.T, slices.Sorted(maps.Keys(queues)), func(t *testing.T, name string) {
			r := newRig(t, r.Version)
			r.checkpoint = adapters.Checkpoint{Level: qos.AtMostOnce, State: encodeState(sourceState{Ceiling: 16})}
			queue := r.useQueue(rabbitpeer.Quorum, queues[name])
			s := r.source()
			var publisher sync.WaitGroup
			defer publisher.Wait()
			publisher.Go(func() {
				r.PublishMany(t, "", queue, count, func(i int) amqp.Publishing {
					if i%burst == 0 {
						time.Sleep(time.Duration(i/burst) * 4 * time.Millisecond) // so that some meet a decoy
					}
					return numbered(i)
				})
			})
			var bodies []string
			for len(bodies) < count {
				bodies = append(bodies, bodiesOf(r.ack(r.receive(s, adapters.Limit{Messages: 1, Bytes: 1 << 20, Ahead: 15})))...)
			}
			r.wantCount(bodies, count)
		})
	})
}
