package activemqpeer

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	perTransaction = 1000
	// perAck is under a queue's page of 200. ActiveMQ may wait for an ack before it
	// loads the next page, whatever the prefetch.
	perAck = 100
)

// Message is a STOMP message. Unless its headers say otherwise, it is persistent.
type Message struct {
	Headers map[string]string
	Body    string
	// Text makes it a TextMessage, where it would be a BytesMessage.
	Text bool
}

// Publish sends persistent messages in order, to a destination such as
// "/queue/orders". It returns once the broker has them.
func (b *Broker) Publish(t testing.TB, destination string, bodies ...string) {
	t.Helper()
	b.PublishMany(t, destination, len(bodies), func(i int) Message { return Message{Body: bodies[i]} })
}

// PublishMany is Publish for n messages, in transactions.
func (b *Broker) PublishMany(t testing.TB, destination string, n int, message func(i int) Message) {
	t.Helper()
	c := b.connect(t, "")
	defer c.close()
	for i := 0; i < n; {
		c.write("BEGIN\ntransaction:t\n\n\x00")
		for end := min(n, i+perTransaction); i < end; i++ {
			m := message(i)
			c.write("SEND\ntransaction:t\ndestination:", destination, "\n")
			for name, value := range m.Headers {
				c.write(name, ":", escape.Replace(value), "\n")
			}
			if !m.Text {
				c.write("content-length:", strconv.Itoa(len(m.Body)), "\n")
			}
			c.write("persistent:true\n\n", m.Body, "\x00")
		}
		c.write("COMMIT\ntransaction:t\nreceipt:r\n\n\x00")
		c.await("RECEIPT")
	}
}

// ReadEach waits for n messages of a queue, and takes them. Any more that the
// broker has sent ahead go back, as redelivered.
func (b *Broker) ReadEach(t testing.TB, queue string, n int, each func(Message)) {
	t.Helper()
	if n == 0 {
		return
	}
	c := b.connect(t, "")
	defer c.close()
	c.write("SUBSCRIBE\nid:s\nack:client\ndestination:/queue/", queue, "\nactivemq.prefetchSize:", strconv.Itoa(3*perTransaction), "\n\n\x00")
	for i := 1; i <= n; i++ {
		m := c.await("MESSAGE")
		if i%perAck == 0 || i == n {
			c.acknowledge(m)
		}
		each(m)
	}
}

// ReadAll takes all that a queue holds.
func (b *Broker) ReadAll(t testing.TB, queue string) (messages []Message) {
	t.Helper()
	b.ReadEach(t, queue, b.Count(t, queue), func(m Message) { messages = append(messages, m) })
	return messages
}

// Bodies is ReadAll for the bodies alone.
func (b *Broker) Bodies(t testing.TB, queue string) (bodies []string) {
	t.Helper()
	b.ReadEach(t, queue, b.Count(t, queue), func(m Message) { bodies = append(bodies, m.Body) })
	return bodies
}

// Subscribe makes a durable subscription to a topic. Each call of take gives the
// bodies that have been published since the last.
func (b *Broker) Subscribe(t testing.TB, topic string) (take func() []string) {
	t.Helper()
	name := Name("reader")
	subscribe := func() *client {
		c := b.connect(t, name)
		c.write("SUBSCRIBE\nid:s\nack:client\nreceipt:r\ndestination:/topic/", topic,
			"\nactivemq.prefetchSize:", strconv.Itoa(3*perTransaction), "\nactivemq.subscriptionName:", name, "\n\n\x00")
		c.await("RECEIPT")
		return c
	}
	subscribe().close()
	return func() (bodies []string) {
		last := Name("last")
		b.Publish(t, "/topic/"+topic, last)
		c := subscribe()
		defer c.close()
		for {
			m := c.await("MESSAGE")
			if m.Body == last || len(bodies)%perAck == perAck-1 {
				c.acknowledge(m)
			}
			if m.Body == last {
				return bodies
			}
			bodies = append(bodies, m.Body)
		}
	}
}

// client shares no code with Ferry's, so that a mistake cannot cancel itself.
type client struct {
	t    testing.TB
	conn net.Conn
	in   *bufio.Reader
	out  *bufio.Writer
}

var (
	escape   = strings.NewReplacer(`\`, `\\`, ":", `\c`, "\n", `\n`, "\r", `\r`)
	unescape = strings.NewReplacer(`\\`, `\`, `\c`, ":", `\n`, "\n", `\r`, "\r")
)

func (b *Broker) connect(t testing.TB, id string) *client {
	t.Helper()
	conn, err := net.Dial("tcp", b.Address)
	c := &client{t: t, conn: conn, in: bufio.NewReaderSize(conn, 64<<10), out: bufio.NewWriterSize(conn, 64<<10)}
	c.must(err)
	c.write("CONNECT\naccept-version:1.2\nlogin:", User, "\npasscode:", escape.Replace(Password), "\n")
	if id != "" {
		c.write("client-id:", id, "\n")
	}
	c.write("\n\x00")
	c.await("CONNECTED")
	return c
}

// close waits until the broker has done all that it was told.
func (c *client) close() {
	defer c.conn.Close()
	c.write("DISCONNECT\nreceipt:r\n\n\x00")
	// A test that has failed may go on, and a lost ack would then look like a repeat.
	if c.t.Failed() {
		_ = c.out.Flush()
	} else {
		c.await("RECEIPT")
	}
}

// acknowledge takes ActiveMQ's fastest way: no transaction and no receipt.
func (c *client) acknowledge(last Message) {
	c.write("ACK\nid:", escape.Replace(last.Headers["ack"]), "\n\n\x00")
}

func (c *client) must(err error) {
	if err != nil {
		c.t.Helper()
		c.t.Fatalf("the plain STOMP client: %v", err)
	}
}

// write leaves an error to the next await.
func (c *client) write(parts ...string) {
	for _, part := range parts {
		_, _ = c.out.WriteString(part)
	}
}

// await sends what was written, and passes over frames of other kinds.
func (c *client) await(command string) Message {
	if c.out.Buffered() > 0 || c.in.Buffered() < 2 {
		c.must(c.conn.SetDeadline(time.Now().Add(patience)))
		c.must(c.out.Flush())
	}
	for {
		switch got, m := c.read(); got {
		case command:
			return m
		case "ERROR":
			c.must(fmt.Errorf("the broker says: %s", m.Headers["message"]))
		}
	}
}

func (c *client) read() (command string, m Message) {
	for command == "" {
		command = c.readTo('\n')
	}
	m.Headers = map[string]string{}
	for line := c.readTo('\n'); line != ""; line = c.readTo('\n') {
		name, value, _ := strings.Cut(line, ":")
		m.Headers[name] = unescape.Replace(value)
	}
	length, err := strconv.Atoi(m.Headers["content-length"])
	if m.Text = err != nil; m.Text {
		m.Body = c.readTo(0)
		return command, m
	}
	body := make([]byte, length+1)
	_, err = io.ReadFull(c.in, body)
	c.must(err)
	m.Body = string(body[:length])
	return command, m
}

func (c *client) readTo(end byte) string {
	text, err := c.in.ReadString(end)
	c.must(err)
	return text[:len(text)-1]
}
