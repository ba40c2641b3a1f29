package stompserver

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// fits is true of text that this client can read as a header's value.
func (c *connection) fits(text string) bool {
	return stomp.IsHeaderText(text) && (c.version != stomp.V10 || !strings.ContainsAny(text, "\r\n"))
}

// messageFrame lacks only the ack header.
func (c *connection) messageFrame(s *subscription, d *queues.Delivery) *stomp.Frame {
	m := &d.Message
	f := &stomp.Frame{Command: "MESSAGE", Headers: make([]stomp.Header, 0, 12+len(m.Properties)), Body: m.Body}
	id := m.ID
	if id == "" {
		id = standInID(s.path, d)
	} else if len(id) > maxName || !c.fits(id) {
		id = fmt.Sprintf("ID:%x", sha256.Sum256([]byte(id)))
	}
	f.Add("subscription", s.id)
	f.Add("destination", s.path)
	f.Add("message-id", id)
	f.Add("timestamp", milliseconds(m.Timestamp))
	f.Add("expires", milliseconds(m.Expires))
	f.Add("priority", strconv.Itoa(int(jms.Priority(m))))
	f.Add("persistent", strconv.FormatBool(!m.Transient))
	f.Add(countHeader, strconv.Itoa(max(m.DeliveryCount, 1)))
	if m.DeliveryCount > 1 {
		f.Add("redelivered", "true")
	}
	detected := s.detectText && jms.LooksLikeText(m)
	addBodyHeaders(f, m, detected)
	whole := c.addFields(f, m)
	whole = c.addProperties(f, m.Properties) && whole
	if !whole || detected || id != m.ID || m.Priority != nil && *m.Priority > jms.MaxPriority || m.Key != nil || m.Subject != "" || m.UnitOfOrder != "" ||
		len(m.Native) > 0 || m.BodyKind > message.TextBody {
		addCarry(f, m)
	}
	return f
}

// standInID names a message with no id, as a bridge's may be. The content goes into it
// since an emptied queue can use a position again.
func standInID(path string, d *queues.Delivery) string {
	head := d.Message
	head.Body, head.DeliveryCount = nil, 0
	encoded, _ := head.AppendBinary(fmt.Appendf(nil, "%s\n%d\n", path, d.Position)) // it has been stored so
	sum := sha256.New()
	sum.Write(encoded)
	sum.Write(d.Body)
	return fmt.Sprintf("ID:%.16x", sum.Sum(nil))
}

func milliseconds(t time.Time) string {
	if t.IsZero() {
		return "0"
	}
	return strconv.FormatInt(t.UnixMilli(), 10)
}

// addBodyHeaders gives an empty text a length. Without one, it is what ActiveMQ
// sends for a body that it has lost.
func addBodyHeaders(f *stomp.Frame, m *message.Message, detected bool) {
	isText := detected || m.BodyKind == message.TextBody || m.BodyKind == message.MapBody
	if isText && len(m.Body) > 0 && bytes.IndexByte(m.Body, 0) < 0 {
		return
	}
	if f.Add(stomp.ContentLength, strconv.Itoa(len(m.Body))); isText {
		f.Add(stomp.TypeHeader, "text")
	}
}

// addFields and addProperties say whether the headers tell all.
func (c *connection) addFields(f *stomp.Frame, m *message.Message) (whole bool) {
	whole = true
	for _, h := range stomp.TextFields(m, c.shownReplyTo(m.ReplyTo)) {
		if !c.fits(h.Value) {
			whole = false
		} else if h.Value != "" {
			f.Headers = append(f.Headers, h)
		}
	}
	return whole
}

func (c *connection) addProperties(f *stomp.Frame, properties message.Map) (whole bool) {
	whole = true
	written := map[string]bool{}
	for _, p := range properties {
		text := message.Text(p.Value)
		nameFits := p.Name != "" && c.fits(p.Name) && (c.version != stomp.V10 || !strings.Contains(p.Name, ":"))
		if !nameFits || !c.fits(text) || written[p.Name] || isReserved(p.Name) {
			whole = false
			continue
		}
		f.Add(p.Name, text)
		written[p.Name] = true
		whole = whole && (p.Value == message.Untyped(text) || p.Value == message.String(text))
	}
	return whole
}

// addCarry adds what the headers leave out, for Ferry's own STOMP client. Its
// checksums are of the message as that client reads the frame.
func addCarry(f *stomp.Frame, m *message.Message) {
	plain, err := plainMessage(f)
	if err != nil {
		return // a property with a name that only a SEND is refused for
	}
	plain.ID, plain.UnitOfOrder = f.Get("message-id"), ""
	jms.SortProperties(plain.Properties)
	jms.KeepBytes(&plain)
	// A client may copy the header into a message of its own, which these must not
	// hold back or misdirect.
	original := *m
	original.DeliverAt, original.ReplyTo = time.Time{}, cmp.Or(plain.ReplyTo, m.ReplyTo)
	if carried := message.Carry(&original, &plain); carried != "" {
		f.Add(message.CarryHeader, carried)
	}
}
