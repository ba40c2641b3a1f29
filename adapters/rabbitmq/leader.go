package rabbitmq

import (
	"context"
	"errors"
	"time"
)

// A drain closes a node's connections, and at once stops the quorum queues' leaders on it. What
// a leader had not yet replicated is lost, since only the closed channel could have sent it again,
// and yet the proof has passed it. A leader on another node loses nothing. So a target keeps
// off its leader's node, and a drain leaves doubt unless the leader was seen elsewhere.

const (
	// leaderPeriod is how often a target looks where its queue's leader is, and leaderMemory how long a look counts.
	leaderPeriod, leaderMemory = time.Second, 10 * time.Second
	// eagerMoves is how often in a row a target leaves the leader's node at once. Chance or a load balancer picks the next.
	eagerMoves = 6
)

var errOnLeader = again{errors.New("its leader is on the node that Ferry is connected to, where a drain can lose messages; Ferry tries another node")}

// mayHaveLeader says whether messages may go to a quorum queue.
func (t *target) mayHaveLeader() bool { return t.queueType != classicQueue }

// drainedWithLeader says whether a drain has ended the connection, and may have stopped the leader too.
func (t *target) drainedWithLeader() bool {
	seen := t.leaderElsewhere.Load()
	return t.mayHaveLeader() && isDrain(t.ch.broken()) && (seen == nil || time.Since(*seen) > leaderMemory)
}

// watchLeader runs until the connection ends, or the queue proves to have one replica.
func (t *target) watchLeader() {
	connected := time.Now()
	for pause := leaderPeriod; t.followLeader(connected) != nil && t.conn.rest(pause); {
		pause = min(2*pause, time.Minute)
	}
}

func (t *target) followLeader(connected time.Time) error {
	ctx, cancel := context.WithTimeout(t.conn.life, t.conn.link.Timeout)
	defer cancel()
	m, err := t.adapter.openManagement(ctx, t.conn)
	if err != nil {
		return err
	}
	defer m.close()
	// Behind a load balancer, only the proof tells which node the target's own connection has.
	own, _, err := m.locate(ctx, t.lock.queue)
	if err != nil {
		return err
	}
	for {
		ctx, cancel := context.WithTimeout(t.conn.life, t.conn.link.Timeout)
		leader, replicated, err := m.locate(ctx, t.place.queue)
		cancel()
		if err != nil || !replicated {
			return err
		}
		t.noteLeader(leader == own, connected)
		if !t.conn.rest(leaderPeriod) {
			return nil
		}
	}
}

// noteLeader has the next Send end a connection to the leader's node. The Sends in flight get their answers first.
func (t *target) noteLeader(here bool, connected time.Time) {
	name := t.conn.link.Name
	if !here {
		t.leaderElsewhere.Store(new(time.Now()))
		t.adapter.moves.Delete(name)
		return
	}
	t.leaderElsewhere.Store(nil)
	stored, _ := t.adapter.moves.Load(name)
	if moves, _ := stored.(int); time.Since(connected) >= t.adapter.stayFor(moves) && t.obstacle() == nil {
		t.adapter.moves.Store(name, moves+1)
		t.halt(errOnLeader)
	}
}

// stayFor grows to about an hour with the moves that have led back to the leader, as when the URL names only its node.
func stayFor(moves int) time.Duration {
	if moves < eagerMoves {
		return 0
	}
	return time.Second << min(moves-eagerMoves, 12)
}
