package cluster

import (
	"bufio"
	"context"
	"encoding/gob"
	"net"
	"sync"
	"time"
)

// pipe carries calls one way and their answers the other. It ends at any failure, and when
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

	writing sync.Mutex // guards the fields below
	buffer  *bufio.Writer
	out     *gob.Encoder
}

// newPipe ends with life, and calls end.
func newPipe(life context.Context, end context.CancelFunc, conn net.Conn, silence time.Duration) *pipe {
	p := &pipe{conn: conn, silence: silence, life: life, end: end, buffer: bufio.NewWriter(conn)}
	p.in, p.out = gob.NewDecoder(bufio.NewReader(p)), gob.NewEncoder(p.buffer)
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

// send has no error: the pipe ends. The content is a call or an answer, of whichever type.
func (p *pipe) send(head, content any) {
	p.writing.Lock()
	defer p.writing.Unlock()
	if p.out.Encode(head) != nil || p.out.Encode(content) != nil || p.buffer.Flush() != nil {
		p.end()
	}
}

// receiveAll has take read what follows each head. It returns when the pipe ends.
func receiveAll[H request | reply](p *pipe, take func(H) error) {
	defer p.end()
	for {
		var head H
		if p.in.Decode(&head) != nil || take(head) != nil {
			return
		}
	}
}
