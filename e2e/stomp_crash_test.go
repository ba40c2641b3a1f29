//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"
)

// plainSTOMP shares no code with Ferry. No body or header may need an escape.
type plainSTOMP struct {
	net.Conn
	in *bufio.Reader
}

func dialPlainSTOMP(t *testing.T, address string) plainSTOMP {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	c := plainSTOMP{conn, bufio.NewReader(conn)}
	c.post("CONNECT\naccept-version:1.2", "")
	if command, _, body := c.next(); command != "CONNECTED" {
		t.Fatalf("the greeting is %q: %s", command, body)
	}
	return c
}

// post leaves a failure to the next read.
func (c plainSTOMP) post(head, body string) { _, _ = fmt.Fprintf(c, "%s\n\n%s\x00", head, body) }

// next gives no command once the connection has ended.
func (c plainSTOMP) next() (command string, headers map[string]string, body string) {
	frame, err := c.in.ReadString(0)
	if err != nil {
		return "", nil, ""
	}
	head, body, _ := strings.Cut(strings.Trim(frame, "\n\x00"), "\n\n")
	lines, headers := strings.Split(head, "\n"), map[string]string{}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ":")
		headers[name] = value
	}
	return lines[0], headers, body
}

// stompBooks has what clients have been told of each message, by its body.
type stompBooks struct {
	mu sync.Mutex
	// ackTried may or may not have been acknowledged.
	sent, ackTried, acked map[string]bool
	returned              []string
}

func (b *stompBooks) with(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *stompBooks) produce(c plainSTOMP, prefix string) {
	const ahead = 20
	for i := 0; ; i++ {
		body := fmt.Sprintf("%s-%d", prefix, i)
		if c.post("SEND\ndestination:/queue/load\nreceipt:"+body, body); i < ahead {
			continue
		}
		command, headers, _ := c.next()
		if command != "RECEIPT" {
			return
		}
		b.with(func() { b.sent[headers["receipt-id"]] = true })
	}
}

// consume acknowledges messages until the one with the last body.
func (b *stompBooks) consume(c plainSTOMP, last string) (finished bool) {
	c.post("SUBSCRIBE\nid:s\ndestination:/queue/load\nack:client-individual\nactivemq.prefetchSize:50", "")
	for {
		switch command, headers, body := c.next(); {
		case command == "RECEIPT":
			b.with(func() { b.acked[headers["receipt-id"]] = true })
		case command != "MESSAGE" || body == last:
			return body == last
		default:
			b.with(func() {
				if b.ackTried[body] = true; b.acked[body] {
					b.returned = append(b.returned, body)
				}
			})
			c.post("ACK\nid:"+headers["ack"]+"\nreceipt:"+body, "")
		}
	}
}

func TestKillUnderSTOMPLoadLosesNoReceiptedSendAndUndoesNoReceiptedAck(t *testing.T) {
	t.Parallel()
	f, address := startSTOMP(t, "")
	books := &stompBooks{sent: map[string]bool{}, ackTried: map[string]bool{}, acked: map[string]bool{}}
	for round := range sized(4, 40) {
		var clients sync.WaitGroup
		goal := len(books.acked) + 300 + 37*round
		for producer := range 4 {
			c := dialPlainSTOMP(t, address)
			clients.Go(func() { books.produce(c, fmt.Sprintf("%d-%d", round, producer)) })
		}
		c := dialPlainSTOMP(t, address)
		clients.Go(func() { books.consume(c, "end") })
		await(t, "receipts for acks", func() (reached bool) {
			books.with(func() { reached = len(books.acked) >= goal })
			return reached
		})
		f.kill()
		clients.Wait()
		f.start()
	}
	c := dialPlainSTOMP(t, address)
	c.post("SEND\ndestination:/queue/load", "end")
	if !books.consume(c, "end") {
		t.Fatal("the queue could not be read to its end")
	}
	for body := range books.sent {
		if !books.ackTried[body] {
			t.Fatalf("message %s had a receipt, and is lost", body)
		}
	}
	if len(books.returned) > 0 {
		t.Errorf("these came back after their ack had a receipt: %q", books.returned)
	}
	t.Logf("%d sends and %d acks had receipts", len(books.sent), len(books.acked))
}
