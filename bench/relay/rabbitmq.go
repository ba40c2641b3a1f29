package main

import (
	"bufio"
	"log"
	"net"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

func fromRabbitMQ(j job) <-chan delivery {
	ch, _ := dialRabbitMQ(j.from.Host)
	check(ch.Qos(j.window, 0, false))
	arrivals := must(ch.Consume(j.from.Query().Get("queue"), "relay", false, false, false, false, nil))
	deliveries := make(chan delivery, j.window)
	go func() {
		for d := range arrivals {
			tag := d.DeliveryTag
			deliveries <- delivery{d.Body, func() error { return ch.Ack(tag, true) }}
		}
		log.Fatal("RabbitMQ ended the deliveries")
	}()
	return deliveries
}

func toRabbitMQ(j job) target {
	ch, socket := dialRabbitMQ(j.to.Host)
	check(ch.Confirm(false))
	queue := j.to.Query().Get("queue")
	return target{flush: func() { socket.cork(false) }, publish: func(body []byte) func() {
		socket.cork(true)
		confirm := must(ch.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{Body: body, DeliveryMode: amqp.Persistent}))
		return func() {
			if !confirm.Wait() {
				log.Fatal("RabbitMQ did not take a message")
			}
		}
	}}
}

func dialRabbitMQ(address string) (*amqp.Channel, *buffered) {
	conn := must(net.Dial("tcp", address))
	socket := &buffered{Conn: conn, in: bufio.NewReaderSize(conn, 64<<10), out: bufio.NewWriterSize(conn, 64<<10)}
	config := amqp.Config{Dial: func(_, _ string) (net.Conn, error) { return socket, nil }}
	return must(must(amqp.DialConfig("amqp://"+address, config)).Channel()), socket
}

// buffered spares the system call that the library would make for each message.
type buffered struct {
	net.Conn
	in *bufio.Reader

	mu     sync.Mutex
	out    *bufio.Writer
	corked bool
}

func (s *buffered) Read(b []byte) (int, error) { return s.in.Read(b) }

func (s *buffered) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.out.Write(b)
	if err == nil && !s.corked {
		err = s.out.Flush()
	}
	return n, err
}

func (s *buffered) cork(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.corked = on; !on {
		check(s.out.Flush())
	}
}
