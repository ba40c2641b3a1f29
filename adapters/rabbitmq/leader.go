package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"
)

// A drain closes a node's connections, and at once stops the quorum queues' leaders on it. What
// a leader had not yet replicated is lost, since only the closed channel could have sent it again,
// and yet the proof has passed it. A leader on another node loses nothing. So a target keeps
// off its leader's node, and a drain leaves doubt unless the leader was seen elsewhere.

const (
	// leaderPeriod is how often a target looks where its queue's leader is, and leaderMemory how long a look counts.
	leaderPeriod, leaderMemory = time.Second, 5 * time.Second
	// eagerMoves is how often in a row a target leaves the leader's node at once. Chance or a load balancer picks the next.
	eagerMoves = 6
)

var errOnLeader = again{errors.New("its leader is on the node that Ferry is connected to, where a drain can lose messages; Ferry tries another node")}

// mayHaveLeader says whether messages may go to a quorum queue.
func (t *target) mayHaveLeader() bool { return t.queueType != classicQueue && !t.leaderless.Load() }

// drainedWithLeader says whether a drain has ended the connection, and may have stopped the leader too.
func (s *sending) drainedWithLeader() bool {
	seen := s.leaderElsewhere.Load()
	return s.mayHaveLeader() && (isDrain(s.err) || isDrain(s.ch.broken())) && (seen == nil || time.Since(*seen) > leaderMemory)
}

// watchLeader runs until the connection ends, or there is nothing to watch.
func (t *target) watchLeader() {
	connected, failures, endWarning := time.Now(), 0, func() {}
	for {
		err := t.followLeader(connected, func() {
			endWarning()
			failures, endWarning = 0, func() {}
		})
		if err == nil || !t.conn.rest(leaderPeriod<<min(failures, 6)) {
			return
		}
		if failures++; failures == 3 {
			endWarning = t.conn.link.WarnWhile(fmt.Sprintf("Ferry cannot ask where the leader of RabbitMQ %s is, so a drain can leave messages in doubt; "+
				"allow the user one more connection, with AMQP 1.0: %s", t.place, err))
		}
	}
}

// followLeader asks for the leader each leaderPeriod, on one management connection. It calls looked after each answer.
func (t *target) followLeader(connected time.Time, looked func()) error {
	ctx, cancel := context.WithTimeout(t.conn.life, t.conn.link.Timeout)
	defer cancel()
	m, err := t.adapter.openManagement(ctx, t.conn)
	if err != nil {
		return err
	}
	defer m.close()
	// Behind a load balancer, only the proof tells which node the target's own connection has.
	proof, err := m.locate(ctx, t.lock.queue)
	if err != nil {
		return err
	}
	for {
		ctx, cancel := context.WithTimeout(t.conn.life, t.conn.link.Timeout)
		queue, err := m.locate(ctx, t.place.queue)
		cancel()
		if err != nil {
			return err
		}
		looked()
		if !t.noteLeader(queue, proof.leader, connected) || !t.conn.rest(leaderPeriod) {
			return nil
		}
	}
}

// noteLeader acts on one answer about the target queue, and says whether to go on asking.
func (t *target) noteLeader(queue whereabouts, ownNode string, connected time.Time) bool {
	if queue.queueType == classicQueue {
		t.leaderless.Store(true)
		return false
	}
	if queue.leader != ownNode && queue.leader != "" && ownNode != "" {
		t.leaderElsewhere.Store(new(time.Now()))
		t.adapter.moves.Delete(t.conn.link.Name)
		return true
	}
	t.leaderElsewhere.Store(nil)
	if queue.leader == ownNode {
		if len(queue.replicas) == 1 {
			return false // a single node, as far as Ferry can tell
		}
		t.leaveLeader(connected)
	}
	return true
}

// leaveLeader has the next Send end the connection. The Sends in flight get their answers first.
func (t *target) leaveLeader(connected time.Time) {
	stored, _ := t.adapter.moves.Load(t.conn.link.Name)
	if moves, _ := stored.(int); time.Since(connected) >= t.adapter.stayFor(moves) && t.obstacle() == nil {
		t.adapter.moves.Store(t.conn.link.Name, moves+1)
		t.halt(errOnLeader)
	}
}

// stayFor is how long a target stays on the leader's node after so many moves have led back there,
// as when the URL names only that node. It doubles, up to about an hour.
func stayFor(moves int) time.Duration {
	if moves < eagerMoves {
		return 0
	}
	return time.Second << min(moves-eagerMoves, 12)
}

// management asks RabbitMQ 4 where a queue is, which AMQP 0-9-1 cannot. It speaks
// AMQP 1.0 on the same port with the same login, and needs no plugin and no further rights.
type management struct {
	tcp      net.Conn
	conn     *amqp10.Conn
	requests *amqp10.Sender
	answers  *amqp10.Receiver
}

// openManagement connects to the same address as c.
func (a *adapter) openManagement(ctx context.Context, c *connection) (_ *management, err error) {
	e, m := c.link.Endpoint, new(management)
	auth, _, err := credentials(e)
	if err != nil {
		return nil, err
	}
	login := amqp10.SASLTypeExternal("")
	if plain, ok := auth.(*amqp.PlainAuth); ok {
		login = amqp10.SASLTypePlain(plain.Username, plain.Password)
	}
	if m.tcp, err = a.Dial.DialContext(ctx, "tcp", c.address); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = m.tcp.Close() })()
	defer func() {
		if err != nil {
			m.close()
		}
	}()
	stream, err := secure(ctx, m.tcp, e, c.address)
	if err != nil {
		return nil, err
	}
	options := &amqp10.ConnOptions{SASLType: login, HostName: "vhost:" + cmp.Or(e.Path, "/"), ContainerID: c.link.Name + " leader"}
	if m.conn, err = amqp10.NewConn(ctx, stream, options); err != nil {
		return nil, err
	}
	return m, m.attach(ctx)
}

func (m *management) attach(ctx context.Context) error {
	const address, name = "/management", "management"
	paired, settled := map[string]any{"paired": true}, amqp10.SenderSettleModeSettled.Ptr()
	session, err := m.conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	// Answers first: RabbitMQ refuses a request that comes before the credit for its answer.
	m.answers, err = session.NewReceiver(ctx, address, &amqp10.ReceiverOptions{Name: name, Properties: paired, RequestedSenderSettleMode: settled, Credit: 16})
	if err != nil {
		return err
	}
	m.requests, err = session.NewSender(ctx, address, &amqp10.SenderOptions{Name: name, Properties: paired, SettlementMode: settled})
	return err
}

// whereabouts say where a queue is. They are zero for a queue that does not exist.
type whereabouts struct {
	queueType string
	// leader is the node that leads the queue, or that has a classic one. It is "" if RabbitMQ names none.
	leader   string
	replicas []string
}

func (m *management) locate(ctx context.Context, queue string) (w whereabouts, err error) {
	request := &amqp10.Message{Value: amqp10.Null{}, Properties: &amqp10.MessageProperties{
		MessageID: queue, Subject: new("GET"), To: new("/queues/" + url.PathEscape(queue)), ReplyTo: new("$me"),
	}}
	if err := m.requests.Send(ctx, request, nil); err != nil {
		return w, err
	}
	answer, err := m.answers.Receive(ctx, nil)
	if err != nil {
		return w, err
	}
	fields, _ := answer.Value.(map[string]any)
	w.queueType, _ = fields["type"].(string)
	w.leader, _ = fields["leader"].(string)
	w.replicas, _ = fields["replicas"].([]string)
	return w, nil
}

func (m *management) close() {
	_ = m.tcp.SetDeadline(time.Now().Add(closeTimeout))
	if m.conn != nil {
		_ = m.conn.Close()
	}
	_ = m.tcp.Close()
}
