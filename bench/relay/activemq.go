package main

import (
	"log"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/wire/stomp"
)

// lull ends a batch early. ActiveMQ may wait for an ack before it loads a queue's
// next page, whatever the prefetch.
const lull = 5 * time.Millisecond

// activeMQToActiveMQ sends in transactions, since ActiveMQ otherwise syncs each
// persistent message, and acknowledges each once it is committed.
func activeMQToActiveMQ(j job) {
	source, target := connect(j.from), connect(j.to)
	source.send("SUBSCRIBE", "id", "0", "destination", "/queue/"+j.from.Query().Get("queue"), "ack", "client",
		"activemq.prefetchSize", strconv.Itoa(j.window))
	destination, batch := "/queue/"+j.to.Query().Get("queue"), max(1, j.window/4)

	arrivals := make(chan *stomp.Frame, j.window)
	go func() {
		defer close(arrivals)
		for range j.count {
			arrivals <- source.read("MESSAGE")
		}
	}()
	lastOfBatch := make(chan string, 4)
	go func() {
		defer close(lastOfBatch)
		for in := range arrivals {
			tx, ack := in.Get("ack"), ""
			target.send("BEGIN", "transaction", tx)
			for n := 1; in != nil; n++ {
				out := stomp.New("SEND", "destination", destination, "persistent", "true", "transaction", tx,
					stomp.ContentLength, strconv.Itoa(len(in.Body)))
				out.Body, ack = in.Body, in.Get("ack")
				check(target.out.Write(out))
				if n == batch {
					break
				}
				select {
				case in = <-arrivals:
				case <-time.After(lull):
					in = nil
				}
			}
			target.send("COMMIT", "transaction", tx, "receipt", tx)
			lastOfBatch <- ack
		}
	}()
	for ack := range lastOfBatch {
		target.read("RECEIPT")
		source.send("ACK", "id", ack)
	}
	source.send("DISCONNECT", "receipt", "bye")
	source.read("RECEIPT")
}

type session struct {
	in  *stomp.Reader
	out *stomp.Writer
}

func connect(u *url.URL) session {
	conn := must(net.Dial("tcp", u.Host))
	s := session{stomp.NewReader(conn, stomp.Limits{Headers: 100, HeaderBytes: 1 << 20, Body: 64 << 20}), stomp.NewWriter(conn)}
	password, _ := u.User.Password()
	password = strings.ReplaceAll(password, `\`, `\\`) // ActiveMQ undoes escapes in a CONNECT too
	s.send("CONNECT", "accept-version", "1.2", "host", "localhost", "login", u.User.Username(), "passcode", password)
	s.read("CONNECTED")
	return s
}

func (s session) send(command string, headers ...string) {
	check(s.out.Write(stomp.New(command, headers...)))
	check(s.out.Flush())
}

func (s session) read(command string) *stomp.Frame {
	f := must(s.in.Read())
	if f.Command != command {
		log.Fatalf("got %s for %s: %s", f.Command, command, f.Get("message"))
	}
	return f
}
