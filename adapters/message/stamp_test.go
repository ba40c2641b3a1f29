package message_test

import (
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
)

func TestOnlyASendersTimestampIsCarried(t *testing.T) {
	sent, stored := time.Unix(1e9, 1).UTC(), time.Unix(2e9, 2).UTC()
	native := message.Map{{Name: "other.field", Value: message.Bool(true)}}
	for _, original := range []message.Message{{}, {Native: native}, {Timestamp: sent}} {
		original.Body = []byte("x")
		m, plain := original, message.Message{Body: original.Body}
		if message.Stamp(&m, stored); m.Timestamp.Equal(stored) != original.Timestamp.IsZero() {
			t.Errorf("%+v got the timestamp %s", original, m.Timestamp)
		}
		if got, want := message.Carry(&m, &plain), message.Carry(&original, &plain); got != want {
			t.Errorf("%+v is carried as %q, want %q", original, got, want)
		}
	}
}
