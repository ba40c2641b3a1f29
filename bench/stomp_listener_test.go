//go:build linux

package bench

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry/internal/testnet"
	"github.com/ferry/ferry/internal/testpeer/activemqpeer"
)

var sendTime = flag.Duration("send-time", 2*time.Second, "how long STOMP producers send in a round")

// BenchmarkSTOMPListener sends persistent messages through Ferry and through
// ActiveMQ, turn about. Each producer awaits its receipt, and one consumer drains.
func BenchmarkSTOMPListener(b *testing.B) {
	// The tests' ActiveMQ does without Java's optimising compiler. This wins over that.
	b.Setenv("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4")
	activeMQ, ferry := activemqpeer.Own(b).Address, startListener(b)
	for _, address := range []string{activeMQ, ferry} {
		passThrough(b, address, 32, "client-individual", 5**sendTime) // to warm up
	}
	for _, producers := range []int{1, 32} {
		for _, ack := range []string{"auto", "client-individual"} {
			b.Run(fmt.Sprintf("producers=%d/ack=%s", producers, ack), func(b *testing.B) {
				var theirs, ours []float64
				for b.Loop() {
					for range *rounds {
						theirs = append(theirs, passThrough(b, activeMQ, producers, ack, *sendTime))
						ours = append(ours, passThrough(b, ferry, producers, ack, *sendTime))
					}
				}
				b.Logf("each round's msg/s: ActiveMQ %.0f, Ferry %.0f", theirs, ours)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(theirs), "activemq-msg/s")
				b.ReportMetric(median(ours), "ferry-msg/s")
				b.ReportMetric(median(ours)/median(theirs), "ferry/activemq")
			})
		}
	}
}

// startListener runs Ferry with its defaults, and gives its STOMP address.
func startListener(b *testing.B) string {
	dir, port := b.TempDir(), testnet.Ports(b)
	address := testnet.Address(port + 1)
	config := fmt.Sprintf("listen: {http: %q, stomp: %q}\nauto_create: true\nlog: {level: warn}\n", testnet.Address(port), address)
	if err := os.WriteFile(filepath.Join(dir, "ferry.yaml"), []byte(config), 0o600); err != nil {
		b.Fatal(err)
	}
	cmd := exec.CommandContext(b.Context(), build(b, "../cmd/ferry"), "run")
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{}, os.Stderr
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cmd.Wait() })
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_ = conn.Close()
			return address
		}
		if time.Now().After(deadline) {
			b.Fatal(err)
		}
	}
}

// passThrough gives the messages a second, up to the consumer's having the last.
func passThrough(b *testing.B, address string, producers int, ack string, sendFor time.Duration) float64 {
	queue := "/queue/" + activemqpeer.Name("bench")
	clients := make([]*stompClient, 1+producers)
	for i := range clients {
		clients[i] = dialSTOMP(b, address)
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

func dialSTOMP(b *testing.B, address string) *stompClient {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		b.Fatal(err)
	}
	_ = conn.SetDeadline(time.Now().Add(longestRun))
	c := &stompClient{conn, bufio.NewReaderSize(conn, 64<<10)}
	passcode := strings.ReplaceAll(activemqpeer.Password, `\`, `\\`)
	if err := c.call("CONNECT\naccept-version:1.2\nlogin:"+activemqpeer.User+"\npasscode:"+passcode+"\n\n\x00", "CONNECTED"); err != nil {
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
