package nats

import (
	"fmt"
	"net/textproto"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters/message"
)

const (
	// idHeader begins with "ferry-" because an id that a publisher gave as
	// Nats-Msg-Id moves here, and Ferry may add no other headers.
	idHeader = "ferry-id"
	// nativeReply marks a ReplyTo that was a plain NATS reply subject.
	nativeReply = "nats.reply"
	// statusHeader with an empty body is what clients take for the server's word.
	statusHeader = "Status"
	// sizeHeader stands in the place of a body that the server has left out.
	sizeHeader = "Nats-Msg-Size"
	// rawHeaders is the property for a block of headers that cannot be read.
	rawHeaders = "ferry-raw-headers"
	// maxHeaders is JetStream's limit for all of a message's headers.
	maxHeaders = 1<<16 - 1
)

// fieldHeaders says which header holds which standard field.
var fieldHeaders = [...]string{idHeader, "Correlation-Id", "Content-Type", "Message-Type", "Reply-To", message.HopsHeader}

func headerFields(m *message.Message) [len(fieldHeaders)]*string {
	return [...]*string{&m.ID, &m.CorrelationID, &m.ContentType, &m.Type, &m.ReplyTo, &m.Hops}
}

// decode translates a message from NATS. reply is a plain NATS reply subject.
func decode(in *nats.Msg, reply string) message.Message {
	m := message.Message{Subject: in.Subject, Body: in.Data}
	if m.Body == nil {
		m.Body = []byte{}
	}
	if len(in.Header) > 0 {
		readHeaders(&m, in.Header)
	}
	if reply != "" && m.ReplyTo == "" {
		m.ReplyTo, m.Native = reply, message.Map{{Name: nativeReply, Value: message.String(reply)}}
	}
	if carried := in.Header.Get(message.CarryHeader); carried != "" {
		message.Restore(&m, carried)
	}
	if id := in.Header.Get(jetstream.MsgIDHeader); m.ID == "" && !isFerrysID(id) {
		m.ID = id
	}
	return m
}

// lostHeaders says whether a message came with headers that the client could not read.
func lostHeaders(in *nats.Msg) bool {
	return in.Header == nil && in.Size() > len(in.Subject)+len(in.Reply)+len(in.Data)
}

func readHeaders(m *message.Message, header nats.Header) {
	for name, values := range header {
		switch field := slices.Index(fieldHeaders[:], name); {
		case isCommand(name) || name == message.CarryHeader:
		case field >= 0 && len(values) == 1 && values[0] != "":
			*headerFields(m)[field] = values[0]
		default:
			for _, value := range values {
				m.Properties = append(m.Properties, message.Property{Name: name, Value: message.Untyped(value)})
			}
		}
	}
	slices.SortStableFunc(m.Properties, func(a, b message.Property) int { return strings.Compare(a.Name, b.Name) })
}

// encode translates a message for NATS. Only plain NATS has a reply subject.
func encode(m *message.Message, subject string, core bool) *nats.Msg {
	return encodeInto(&nats.Msg{Header: nats.Header{}}, m, subject, core)
}

// encodeInto is encode that uses an earlier message's memory again.
func encodeInto(out *nats.Msg, m *message.Message, subject string, core bool) *nats.Msg {
	clear(out.Header)
	out.Subject, out.Reply, out.Data = subject, "", m.Body
	reply, _ := m.Native.Get(nativeReply)
	wasReplySubject := reply != nil && message.Text(reply) == m.ReplyTo
	if wasReplySubject && core && checkFilter(m.ReplyTo) == nil && len(subject)+len(m.ReplyTo) <= maxSubject {
		out.Reply = m.ReplyTo
	}
	for i, field := range headerFields(m) {
		if *field != "" && (field != &m.ReplyTo || !wasReplySubject) {
			out.Header.Add(fieldHeaders[i], headerValue(*field))
		}
	}
	for _, p := range m.Properties {
		reserved := isCommand(p.Name) || p.Name == message.CarryHeader || p.Name == statusHeader && len(m.Body) == 0
		if !reserved && isHeaderName(p.Name) {
			out.Header.Add(p.Name, headerValue(message.Text(p.Value)))
		}
	}
	plain := decode(out, out.Reply)
	if carried := message.Carry(m, &plain); carried != "" {
		out.Header.Set(message.CarryHeader, carried)
	}
	return out
}

func isCommand(name string) bool {
	const prefix = "Nats-"
	return len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix)
}

// isHeaderName is true of HTTP's tokens, which is what the client lets through.
func isHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

var lineEnds = strings.NewReplacer("\r", " ", "\n", " ")

// headerValue makes the changes that the client would make in silence, so that
// Carry sees them.
func headerValue(text string) string { return textproto.TrimString(lineEnds.Replace(text)) }

// headerSize is what the headers take on the wire, with their first and last line.
func headerSize(header nats.Header) int {
	size := len("NATS/1.0\r\n\r\n")
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(": \r\n") + len(value)
		}
	}
	return size
}

// room is how large a message may be at a target.
type room struct{ total, headers int }

// spare says how many more bytes of headers out could take.
func (r room) spare(out *nats.Msg) int {
	return min(r.total-len(out.Data), r.headers) - headerSize(out.Header)
}

// admit refuses a message that does not fit with extra bytes of Ferry's headers.
func (r room) admit(m *message.Message, subject string, core bool, extra int) error {
	// No field grows by more than this as a header and in the carry together, so
	// most messages need not be translated twice.
	const growth = 32
	if growth*(m.Size()-len(m.Body))+extra <= min(r.total-len(m.Body), r.headers) {
		return nil
	}
	out := encode(m, subject, core)
	headers := headerSize(out.Header) + extra
	if len(out.Header)+extra == 0 {
		headers = 0
	}
	switch size := headers + len(out.Data); {
	case size > r.total:
		return fmt.Errorf("the message takes %d bytes with its headers, and the target takes %d; raise the server's max_payload or the stream's max_msg_size or max_bytes", size, r.total)
	case headers > r.headers:
		return fmt.Errorf("the message's properties take %d bytes as headers, and JetStream takes %d; move some into the body", headers, r.headers)
	}
	return nil
}
