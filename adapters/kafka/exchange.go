package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"sync/atomic"
	"time"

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

// versions are those that Ferry speaks. Kafka 2.8 is the first to have them all.
var versions = map[protocol.ApiKey]int16{
	protocol.AddOffsetsToTxn:    2,
	protocol.AddPartitionsToTxn: 2,
	protocol.ApiVersions:        0,
	protocol.CreateTopics:       4,
	protocol.DescribeConfigs:    1,
	protocol.EndTxn:             2,
	protocol.Fetch:              12,
	protocol.FindCoordinator:    2,
	protocol.InitProducerId:     1,
	protocol.ListOffsets:        5,
	protocol.Metadata:           10,
	protocol.OffsetCommit:       7,
	protocol.OffsetDelete:       0,
	protocol.OffsetFetch:        7,
	protocol.Produce:            8,
	protocol.TxnOffsetCommit:    2,
}

// request is one request to a broker.
type request struct {
	key   protocol.ApiKey
	write func(io.Writer) error
	// flexible is set for versions with compact lengths and tagged fields.
	flexible bool
	// records is how many bytes of them the answer may hold.
	records int
}

// standard is a request that kafka-go can write.
func standard(m protocol.Message) request {
	return request{key: m.ApiKey(), write: func(w io.Writer) error {
		return protocol.WriteRequest(w, versions[m.ApiKey()], correlationID, clientID, m)
	}}
}

// flexible is a request in a version that kafka-go lacks.
func flexible(key protocol.ApiKey, version int16, body writer) request {
	head := writer{}.int16(int16(key)).int16(version).int32(correlationID).int16(int16(len(clientID))).raw([]byte(clientID)).tags()
	frame := writer{}.int32(int32(len(head) + len(body))).raw(head).raw(body)
	return request{key: key, flexible: true, write: func(w io.Writer) error {
		_, err := w.Write(frame)
		return err
	}}
}

// call sends a request to one broker, and gives the answer to read.
func (c *cluster) call(ctx context.Context, address string, req request, read func(*reader) error) error {
	if address == "" {
		return kafka.LeaderNotAvailable
	}
	e := &exchange{request: req, ctx: ctx, patience: c.link.Timeout}
	if _, err := c.transport.RoundTrip(ctx, kafka.TCP(address), e); err != nil {
		return &linkError{address: address, cause: cmp.Or(ctx.Err(), err), sent: e.begun.Load() || ctx.Err() != nil}
	}
	r := &reader{rest: e.answer, flexible: req.flexible}
	r.broken = r.int32() != correlationID
	r.tags()
	err := read(r)
	if r.broken {
		return fmt.Errorf("broker %s: its answer to %s is %w", address, req.key, errBroken)
	}
	if err != nil {
		return fmt.Errorf("broker %s: %w", address, err)
	}
	return nil
}

// exchange borrows a connection from kafka-go's Transport. It passes by the
// Transport's routing, which goes by a cache that cannot be told of a change, and
// by its decoder, which allocates whatever length an answer claims.
type exchange struct {
	request
	ctx context.Context
	// patience is how long the link may pass no bytes.
	patience time.Duration
	begun    atomic.Bool
	answer   []byte
}

func (e *exchange) ApiKey() protocol.ApiKey { return e.key } //nolint:revive // kafka-go names it

func (e *exchange) Required(map[protocol.ApiKey]int16) bool { return true }

func (e *exchange) RawExchange(rw io.ReadWriter) (protocol.Message, error) {
	e.begun.Store(true)
	if err := e.ctx.Err(); err != nil {
		return nil, err
	}
	conn := patient{rw.(*protocol.Conn), e.patience}
	stop := context.AfterFunc(e.ctx, func() { _ = conn.Close() })
	err := e.write(conn)
	if err == nil {
		e.answer, err = readFrame(conn, maxAnswer+e.records)
	}
	if !stop() {
		return nil, e.ctx.Err()
	}
	return e, cmp.Or(err, conn.SetDeadline(time.Time{}))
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

// patient gives up on a link that is silent, but not on one that is slow.
type patient struct {
	*protocol.Conn
	patience time.Duration
}

func (c patient) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience + fetchWait)) // on a closed socket, Read fails too
	return c.Conn.Read(p)
}

func (c patient) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience)) // on a closed socket, Write fails too
	return c.Conn.Write(p)
}
