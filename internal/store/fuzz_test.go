package store_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/testing/testpeer/fuzzing"
)

func FuzzUnseal(f *testing.F) {
	f.Add(store.SealMessage(store.SealBytes(nil), &message.Message{ID: "1", Body: []byte("pears")}), uint(70))
	f.Add(make([]byte, 16), uint(0))
	f.Fuzz(func(t *testing.T, data []byte, bit uint) {
		fuzzing.Within(t, 40*len(data), func() { store.UnsealMessage(data) })
		if content, rest, intact := store.Unseal(data); intact && !bytes.Equal(slices.Concat(store.SealBytes(content), rest), data) {
			t.Fatalf("%x passes for the record %x", data, content)
		}
		sealed := store.SealBytes(data)
		if content, rest, intact := store.Unseal(sealed); !intact || len(rest) > 0 || !bytes.Equal(content, data) {
			t.Fatalf("it reads back as %x and %x, %v", content, rest, intact)
		}
		if m, _, intact := store.UnsealMessage(sealed); !intact && !bytes.Equal(m.Body, data) {
			t.Fatalf("what is no message is kept as %x", m.Body)
		}
		// In the length, a flipped bit leaves the checksum a chance of one in 2^32.
		sealed[4+bit/8%uint(len(sealed)-4)] ^= 1 << (bit % 8)
		if _, _, intact := store.Unseal(sealed); intact {
			t.Fatal("a flipped bit goes unnoticed")
		}
	})
}
