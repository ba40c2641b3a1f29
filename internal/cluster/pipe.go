package cluster

import (
	"bufio"
	"context"
	"encoding/gob"
	"net"
	"sync"
	"time"
)

// pipe carries Requests one way and Answers the other. It ends at any failure, and when
// the other side has been silent for too long, as a frozen member is.
//
// net/rpc would do, but it keeps the linker from dropping unused methods, which adds
// megabytes to every Ferry.
type pipe struct {
	conn    net.Conn
	silence time.Duration
	life    context.Context
	end     context.CancelFunc
	in      *gob.Decoder

	writing sync.Mutex // guards out
	out     *gob.Encoder
}

// newPipe ends with life, and calls end.
func newPipe(life context.Context, end context.CancelFunc, conn net.Conn, silence time.Duration) *pipe {
	p := &pipe{conn: conn, silence: silence, life: life, end: end, out: gob.NewEncoder(conn)}
	p.in = gob.NewDecoder(bufio.NewReader(p))
	context.AfterFunc(life, func() {
		_ = conn.SetDeadline(time.Now()) // or closing could wait for a write
		_ = conn.Close()
	})
	return p
}

func (p *pipe) Read(b []byte) (int, error) {
	_ = p.conn.SetReadDeadline(time.Now().Add(p.silence)) // the read reports a connection that is gone
	return p.conn.Read(b)
}

// send has no error: the pipe ends.
func send[T Request | Answer](p *pipe, value *T) {
	p.writing.Lock()
	defer p.writing.Unlock()
	if p.out.Encode(value) != nil {
		p.end()
	}
}

// receiveAll returns when the pipe ends.
func receiveAll[T Request | Answer](p *pipe, take func(*T)) {
	defer p.end()
	for {
		value := new(T)
		if p.in.Decode(value) != nil {
			return
		}
		take(value)
	}
}
