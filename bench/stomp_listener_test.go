//go:build linux

package bench

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

var sendTime = flag.Duration("send-time", 2*time.Second, "how long STOMP producers send in a round")

// stompServer is a broker with its login, as the headers of a CONNECT.
type stompServer struct{ name, address, login string }

// BenchmarkSTOMPListener sends persistent messages through Ferry, ActiveMQ and
// RabbitMQ, turn about. Each producer awaits its receipt, and one consumer drains.
func BenchmarkSTOMPListener(b *testing.B) {
	// The tests' ActiveMQ does without Java's optimising compiler. This wins over that.
	b.Setenv("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4")
	servers := []stompServer{
		{"ferry", runFerry(b, build(b, "../cmd/ferry"), "auto_create: true").stomp, ""},
		{"activemq", activemqpeer.Own(b).Address, "login:" + activemqpeer.User + "\npasscode:" + strings.ReplaceAll(activemqpeer.Password, `\`, `\\`) + "\n"},
		{"rabbitmq", rabbitpeer.Shared(b, rabbitpeer.V3).EnableSTOMP(b), "login:guest\npasscode:guest\n"},
	}
	for _, server := range servers {
		passThrough(b, server, 32, "client-individual", 5**sendTime) // to warm up
	}
	for _, producers := range []int{1, 32} {
		for _, ack := range []string{"auto", "client-individual"} {
			b.Run(fmt.Sprintf("producers=%d/ack=%s", producers, ack), func(b *testing.B) {
				rates := map[string][]float64{}
				for b.Loop() {
					for range *rounds {
						for _, server := range servers {
							rates[server.name] = append(rates[server.name], passThrough(b, server, producers, ack, *sendTime))
						}
					}
				}
				b.ReportMetric(0, "ns/op")
				for name, all := range rates {
					b.Logf("each round's msg/s, %s: %.0f", name, all)
					if b.ReportMetric(median(all), name+"-msg/s"); name != "ferry" {
						b.ReportMetric(median(rates["ferry"])/median(all), "ferry/"+name)
					}
				}
			})
		}
	}
}

// passThrough gives the messages a second, up to the consumer's having the last.
func passThrough(b *testing.B, server stompServer, producers int, ack string, sendFor time.Duration) float64 {
	queue := "/queue/" + activemqpeer.Name("bench")
	clients := make([]*stompClient, 1+producers)
	for i := range clients {
		clients[i] = dialSTOMP(b, server)
		defer clients[i].conn.Close()
	}
	consumer := clients[producers]
	if err := consumer.call("SUBSCRIBE\nid:s\nreceipt:r\nack:"+ack+"\ndestination:"+queue+"\n\n\x00", "RECEIPT"); err != nil {
		b.Fatal(err)
	}
	send := func(body string) string {
		return "SEND\nreceipt:r\npersistent:true\ndestination:" + queue + "\ncontent-length:" + strconv.Itoa(len(body)) + "\n\n" + body + "\x00"
	}
	const last = "last"
	var sending, draining errgroup.Group
	var sent, received atomic.Int64
	began, frame := time.Now(), send(strings.Repeat("m", *size))
	draining.Go(func() error { return consumer.drain(ack != "auto", last, &received) })
	for _, producer := range clients[:producers] {
		sending.Go(func() (err error) {
			for ; err == nil && time.Since(began) < sendFor; sent.Add(1) {
				err = producer.call(frame, "RECEIPT")
			}
			return err
		})
	}
	err := errors.Join(sending.Wait(), clients[0].call(send(last), "RECEIPT"), draining.Wait())
	elapsed := time.Since(began)
	if err = errors.Join(err, consumer.call("DISCONNECT\nreceipt:r\n\n\x00", "RECEIPT")); err != nil || sent.Load() != received.Load() {
		b.Fatalf("%d messages were sent and %d received: %v", sent.Load(), received.Load(), err)
	}
	return float64(sent.Load()) / elapsed.Seconds()
}

// stompClient is as plain as can be, so that it costs little. No body has a NUL.
type stompClient struct {
	conn net.Conn
	in   *bufio.Reader
}

func dialSTOMP(b *testing.B, server stompServer) *stompClient {
	conn, err := net.Dial("tcp", server.address)
	if err != nil {
		b.Fatal(err)
	}
	_ = conn.SetDeadline(time.Now().Add(longestRun))
	c := &stompClient{conn, bufio.NewReaderSize(conn, 64<<10)}
	if err := c.call("CONNECT\naccept-version:1.2\n"+server.login+"\n\x00", "CONNECTED"); err != nil {
		b.Fatal(err)
	}
	return c
}

func (c *stompClient) call(frame, answer string) error {
	_, err := c.conn.Write([]byte(frame))
	if err == nil {
		_, err = c.read(answer)
	}
	return err
}

func (c *stompClient) read(command string) (string, error) {
	frame, err := c.in.ReadString(0)
	if frame = strings.TrimLeft(frame, "\n"); err == nil && !strings.HasPrefix(frame, command+"\n") {
		err = fmt.Errorf("got %.300q in place of %s", frame, command)
	}
	return frame, err
}

// drain counts the messages before the one with the last body.
func (c *stompClient) drain(acknowledge bool, last string, count *atomic.Int64) error {
	for ; ; count.Add(1) {
		frame, err := c.read("MESSAGE")
		if err == nil && acknowledge {
			_, id, _ := strings.Cut(frame, "\nack:")
			id, _, _ = strings.Cut(id, "\n")
			_, err = c.conn.Write([]byte("ACK\nid:" + id + "\n\n\x00"))
		}
		if err != nil || strings.HasSuffix(frame, "\n\n"+last+"\x00") {
			return err
		}
	}
}
