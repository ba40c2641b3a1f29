package rabbitmq

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	amqp "github.com/rabbitmq/amqp091-go"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
)

// pythonConn tags the header "big" as Celery's client would.
type pythonConn struct{ net.Conn }

func (c pythonConn) Write(b []byte) (int, error) {
	return c.Conn.Write(bytes.ReplaceAll(b, []byte("\x03bigl"), []byte("\x03bigL")))
}

func TestNoHeadersThatTheBrokerAcceptsHoldUpAQueue(t *testing.T) {
	deep := any("core")
	for range maxNesting + 1 {
		deep = []any{deep}
	}
	many := amqp.Table{}
	for i := range maxElements + 1 {
		many[fmt.Sprint(i)] = nil
	}
	// With this header the frame's payload has frame_max bytes: RabbitMQ takes that, and the library does not.
	brimming := strings.Repeat("x", frameSize-propertiesAt-4-len("\x04wideS1234")-len("\x04keptS1234yes"))
	cases := []struct {
		headers    amqp.Table
		unreadable string
	}{
		{amqp.Table{"big": int64(1 << 40), "in": []any{amqp.Table{"big": int64(-1)}}}, ""},
		{amqp.Table{"deep": deep, "kept": "yes"}, `"deep"`},
		{amqp.Table{"long": make([]any, maxElements+1), "kept": "yes"}, `"long"`},
		{amqp.Table{"table": many, "kept": "yes"}, `"table"`},
		{amqp.Table{"wide": brimming, "kept": "yes"}, `"wide"`},
		{many, "its header"},
		{nil, ""},
	}
	onEachQueueType(t, func(r *rig, kind string) {
		queue := r.useQueue(kind, nil)
		conn, err := amqp.DialConfig("amqp://"+r.Address, amqp.Config{Dial: func(network, address string) (net.Conn, error) {
			tcp, err := net.Dial(network, address)
			return pythonConn{tcp}, err
		}})
		r.must(err)
		defer conn.Close()
		ch, err := conn.Channel()
		r.must(err)
		for i, c := range cases {
			r.must(ch.Publish("", queue, false, false, amqp.Publishing{Headers: c.headers, Body: numbered(i).Body}))
		}
		got := r.take(r.source(), len(cases))
		r.wantCount(bodiesOf(got), len(cases))
		for i, c := range cases {
			flaw, detail := adapters.TakeFlaw(&got[i])
			if (flaw == adapters.Unreadable) != (c.unreadable != "") || !strings.Contains(detail, c.unreadable) {
				r.Errorf("message %d has the flaw %q: %s", i+1, flaw, detail)
			}
			raw, _ := got[i].Properties.Get(unreadableProperty)
			moved, _ := raw.(message.Bytes)
			read := slices.DeleteFunc(got[i].Properties, func(p message.Property) bool { return p.Name == unreadableProperty })
			if size, want := len(moved)+fieldSize(toTable(read, 0)), fieldSize(c.headers); size != want {
				r.Errorf("message %d has %d of its %d bytes of headers", i+1, size, want)
			}
			if kept, _ := read.Get("kept"); c.headers["kept"] != nil && kept != message.String("yes") {
				r.Errorf("message %d has lost a header that could be read", i+1)
			}
		}
		if diff := messagegen.Diff(message.Message{Properties: fromTable(cases[0].headers)}, message.Message{Properties: got[0].Properties}); diff != "" {
			r.Error(diff)
		}
	})
}

func long(run []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(run))), run...)
}

// wireField draws a field, and says whether it is within the library's limits.
func wireField(t *rapid.T) (f []byte, readable bool) {
	tag := rapid.SampledFrom([]byte("tbBsuIifDlLdTVSxA")).Draw(t, "tag")
	f, readable = append([]byte{tag}, make([]byte, fixedWidths[tag])...), true
	depth := rapid.SampledFrom([]int{0, 0, 1, maxNesting - 1, maxNesting, maxNesting + 1}).Draw(t, "depth")
	switch tag {
	case 'S', 'x':
		f = append(f, long(bytes.Repeat([]byte("L"), rapid.IntRange(0, 5000).Draw(t, "length")))...)
	case 'A':
		items := rapid.SampledFrom([]int{0, maxElements, maxElements + 1}).Draw(t, "items")
		f, readable = append(f, long(bytes.Repeat([]byte("V"), items))...), items <= maxElements && depth < maxNesting
	}
	for level := range depth {
		if level%2 == 0 {
			f = append([]byte("A"), long(f)...)
		} else {
			f = append([]byte("F"), long(append([]byte("\x01n"), f...))...)
		}
	}
	return f, readable && depth <= maxNesting
}

// content is a message with a content type, these headers, a delivery mode and a body.
func content(table []byte) []byte {
	header := slices.Concat([]byte{0, 60, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 0xB0, 0}, []byte("\x01t"), long(table), []byte{2})
	return appendFrame(appendFrame(nil, headerFrame, 7, header), bodyFrame, 7, []byte("body"))
}

func throughFrames(wire io.Reader, agreed int) ([]byte, error) {
	f := &frames{in: bufio.NewReaderSize(wire, leastFrameSize)}
	f.agreed.Store(int64(agreed))
	return io.ReadAll(f)
}

// checkMended gives the headers and the body of one message's frames, which must suit the library.
func checkMended(t rapid.TB, wire []byte, agreed int) (table, body []byte) {
	bodySize := binary.BigEndian.Uint64(wire[frameStart+bodySizeAt:])
	for len(wire) > 0 {
		size := int(binary.BigEndian.Uint32(wire[3:])) + frameOverhead
		if size > agreed || wire[size-1] != frameEnd || wire[2] != 7 {
			t.Fatalf("a frame of %d bytes begins % x", size, wire[:frameStart])
		}
		if wire[0] == headerFrame {
			_, table = findHeaders(wire[:size])
		} else {
			body = append(body, wire[frameStart:size-1]...)
		}
		wire = wire[size:]
	}
	if before := slices.Clone(table); !readableTable(table, 0) || !bytes.Equal(before, table) || bodySize != uint64(len(body)) {
		t.Fatalf("the headers are % .100x, and the body has %d of %d bytes", table, len(body), bodySize)
	}
	return table, body
}

func TestMendingMovesOnlyWhatTheLibraryCannotReadAndLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table []byte
		unreadable := 0
		for i := range rapid.IntRange(0, 6).Draw(t, "headers") {
			f, readable := wireField(t)
			if table = append(append(table, 1, byte('a'+i)), f...); !readable {
				unreadable += 2 + len(f)
			}
		}
		agreed := rapid.SampledFrom([]int{leastFrameSize, frameSize}).Draw(t, "frame_max")
		wire, err := throughFrames(iotest.HalfReader(bytes.NewReader(content(table))), agreed)
		if err != nil {
			t.Fatal(err)
		}
		kept, body := checkMended(t, wire, agreed)
		moved, whole := bytes.CutSuffix(body, []byte("body"))
		if len(moved) > 0 {
			kept = kept[:bytes.Index(kept, []byte(movedHeader))-1]
		}
		if !whole || len(kept)+len(moved) != len(table) || len(moved) < unreadable || agreed == frameSize && len(moved) != unreadable {
			t.Fatalf("of %d bytes %d were unreadable; %d are kept and %d moved", len(table), unreadable, len(kept), len(moved))
		}
	})
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x03bigL12345678\x01aA\x00\x00\x00\x01V"))
	f.Add(content([]byte("\x01aF\x00\x00\x00\x02\x00U")))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = throughFrames(bytes.NewReader(data), leastFrameSize) // any bytes may end in an error, but in no panic
		wire, err := throughFrames(bytes.NewReader(content(data)), leastFrameSize)
		if err != nil {
			t.Fatal(err)
		}
		checkMended(t, wire, leastFrameSize)
	})
}
