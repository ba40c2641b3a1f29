package queues

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestTheNextExclusiveConsumerOvertakesNothingThatTheLastHeld(t *testing.T) {
	for range 30 { // the two goroutines race
		run(t, nil, func(r *rig) {
			leader, standby := r.consumer(ClientAck, orders, ConsumerOptions{Exclusive: true}), r.consumer(ClientAck, orders, ConsumerOptions{Exclusive: true})
			all, first := numbers(1005), make(chan string)
			r.send(orders, all...)
			r.take(leader, 1000)
			go func() {
				d, _ := standby.Receive(context.Background())
				first <- string(d.Body)
			}()
			synctest.Wait()
			leader.session.Close()
			if got := <-first; got != all[0] {
				t.Errorf("the standby begins with %q", got)
			}
		})
	}
}
