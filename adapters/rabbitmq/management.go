package rabbitmq

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"
)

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
