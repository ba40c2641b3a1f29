package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
)

const (
	clientID = "ferry"
	// correlationID can be constant: a connection carries one request at a time,
	// and is closed after any failure.
	correlationID = 0x46657272
	// maxAnswer bounds an answer that holds no records.
	maxAnswer = 32 << 20
)

// request is one request to a broker.
type request struct {
	key   protocol.ApiKey
	write func(io.Writer, form) error
	// newest bounds its version, and most the size of its answer.
	newest int16
	most   int
}

// standard is a request that kafka-go can write.
func standard(m protocol.Message) request {
	return request{key: m.ApiKey(), newest: anyVersion, most: maxAnswer, write: func(w io.Writer, f form) error {
		return protocol.WriteRequest(w, f.version, correlationID, clientID, m)
	}}
}

// built is a request with versions that kafka-go lacks.
func built(key protocol.ApiKey, fill func(*draft)) request {
	return request{key: key, newest: anyVersion, most: maxAnswer, write: func(w io.Writer, f form) error {
		d := &draft{form: f, w: writer{}.int32(0).int16(int16(key)).int16(f.version).int32(correlationID).int16(int16(len(clientID))).raw([]byte(clientID))}
		fill(d.tags())
		binary.BigEndian.PutUint32(d.tags().w, uint32(len(d.w)-4))
		_, err := w.Write(d.w)
		return err
	}}
}

// call sends a request to one broker, and gives the answer to read.
func (c *cluster) call(ctx context.Context, address string, req request, read func(*reader) error) error {
	if address == "" {
		return kafka.LeaderNotAvailable
	}
	conn, err := c.pool.take(ctx, address)
	if err != nil {
		return &linkError{address: address, cause: cmp.Or(ctx.Err(), err)}
	}
	f, err := conn.offer.agree(req.key, req.newest)
	if err != nil {
		c.pool.giveBack(address, conn)
		return fmt.Errorf("broker %s: %w", address, err)
	}
	answer, err := conn.exchange(ctx, req, f)
	if err != nil {
		conn.close()
		return &linkError{address: address, cause: err, sent: true}
	}
	c.pool.giveBack(address, conn)
	if err := readAnswer(answer, req.key, f, read); err != nil {
		return fmt.Errorf("broker %s: %w", address, err)
	}
	return nil
}

// exchange passes by kafka-go's decoder, which allocates whatever length an answer claims.
func (c *connection) exchange(ctx context.Context, req request, f form) (answer []byte, err error) {
	stop := context.AfterFunc(ctx, c.close)
	if err = cmp.Or(ctx.Err(), c.pool.life.Err()); err == nil {
		err = req.write(c, f)
	}
	if err == nil {
		answer, err = readFrame(c, req.most)
	}
	if !stop() {
		return nil, ctx.Err()
	}
	return answer, err
}

func readAnswer(answer []byte, key protocol.ApiKey, f form, read func(*reader) error) error {
	r := &reader{rest: answer, form: f}
	r.broken = r.int32() != correlationID
	r.tags()
	if err := read(r); !r.broken {
		return err
	}
	return fmt.Errorf("its answer to %s is %w", key, errBroken)
}

func readFrame(r io.Reader, most int) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if int64(size) > int64(most) {
		return nil, fmt.Errorf("an answer of %d bytes is %w, or past Ferry's limit of %d", size, errBroken, most)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}
