package queues

import (
	"bytes"
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/testing/testpeer/fuzzing"
)

// FuzzEntry seals the entry's fields when asked to, or few would get past the checksum.
func FuzzEntry(f *testing.F) {
	q := &queue{id: "1"}
	envelope := store.SealMessage(nil, &message.Message{ID: "1", Body: []byte("pears")})
	put := q.put(&entry{at: 7, unit: "a", size: 70, deliveries: 2, expires: 1e12, body: "b"}, nil)
	fields, _, _ := store.Unseal(put.Value)
	f.Add(put.Key, fields, true, envelope)
	f.Add(put.Key[:len(put.Key)-5], put.Value, false, envelope[:9])
	f.Fuzz(func(t *testing.T, key string, fields []byte, sealed bool, envelope []byte) {
		if sealed {
			fields = store.SealBytes(fields)
		}
		value := append(bytes.Clone(fields), envelope...)
		var r *row
		fuzzing.Within(t, 40*len(value), func() { r = q.decode(key, value) })
		if r.damaged {
			if _, _, intact := store.UnsealMessage(r.envelope); !intact && !bytes.Equal(r.message.Body, value) {
				t.Fatalf("of a damaged row, only %x is kept", r.message.Body)
			}
			return
		}
		put := q.put(&r.entry, r.envelope)
		if again := q.decode(put.Key, put.Value); again.damaged || again.entry != r.entry {
			t.Fatalf("%+v reads back as %+v", r.entry, again.entry)
		}
	})
}
