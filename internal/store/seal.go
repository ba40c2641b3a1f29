package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"

	"github.com/ferry/ferry/adapters/message"
)

// A sealed record is its length, its CRC-32C and its content. Records can follow
// one another in a value, so that damage costs only the ones that it touches.
const sealSize = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seal appends to b, as one record, what fill appends.
func Seal(b []byte, fill func([]byte) []byte) []byte {
	start := len(b)
	b = fill(append(b, make([]byte, sealSize)...))
	content := b[start+sealSize:]
	binary.BigEndian.PutUint32(b[start:], uint32(len(content)))
	binary.BigEndian.PutUint32(b[start+4:], checksum(b[start:start+4], content))
	return b
}

// SealBytes gives content as one record.
func SealBytes(content []byte) []byte {
	return Seal(make([]byte, 0, sealSize+len(content)), func(b []byte) []byte { return append(b, content...) })
}

// Unseal reads the first record of b. If that is damaged, content is what there
// is of it and intact is false.
func Unseal(b []byte) (content, rest []byte, intact bool) {
	if len(b) < sealSize || uint64(binary.BigEndian.Uint32(b)) > uint64(len(b)-sealSize) {
		return b, nil, false
	}
	end := sealSize + int(binary.BigEndian.Uint32(b))
	content = b[sealSize:end:end]
	return content, b[end:], binary.BigEndian.Uint32(b[4:]) == checksum(b[:4], content)
}

// IntactTail gives the longest end of b that is whole records, at most so many, and their number.
func IntactTail(b []byte, most int) (tail []byte, records int) {
	// chains has, for each start of one, how many records lead from there to the very end.
	chains := map[int]int{len(b): 0}
	start := len(b)
	for i := len(b) - sealSize; i > 0; i-- {
		size := uint64(binary.BigEndian.Uint32(b[i:]))
		if size > uint64(len(b)) {
			continue
		}
		after, leads := chains[i+sealSize+int(size)]
		if !leads || after >= most {
			continue
		}
		if _, _, intact := Unseal(b[i:]); intact {
			chains[i], start = after+1, i
		}
	}
	return b[start:], chains[start]
}

// checksum covers the length too, or a run of zeros would pass as empty records.
func checksum(length, content []byte) uint32 {
	return crc32.Update(crc32.Checksum(length, castagnoli), castagnoli, content)
}

// SealMessage appends m to b as one record.
func SealMessage(b []byte, m *message.Message) []byte {
	return Seal(b, func(b []byte) []byte {
		b, _ = m.AppendBinary(b) // never fails
		return b
	})
}

// UnsealMessage reads what SealMessage wrote. A damaged message has what is left
// of its record as its body.
func UnsealMessage(b []byte) (m message.Message, rest []byte, intact bool) {
	content, rest, intact := Unseal(b)
	if intact {
		if m, err := message.Decode(content); err == nil {
			return m, rest, true
		}
	}
	return message.Message{Body: content}, rest, false
}

// Record is a small structure of text and numbers, as the store keeps it.
func Record[T any](key string, fields T) Put {
	text, _ := json.Marshal(fields) // text and numbers always encode
	return Put{Key: key, Value: SealBytes(text)}
}

// ReadRecord undoes Record.
func ReadRecord[T any](value []byte) (fields T, intact bool) {
	text, _, intact := Unseal(value)
	intact = intact && json.Unmarshal(text, &fields) == nil
	return fields, intact
}

// secretMargin is a page of SQLite's. A row shares at most its first page with other rows, and
// SQLite leaves stray copies of that part as it moves them about. The rest has pages to itself.
const secretMargin = 16 << 10

// SealSecret is SealBytes for JSON that holds a secret, which a Change with Erase can then remove
// without a trace. It puts white space before the text.
func SealSecret(text []byte) []byte {
	return SealBytes(append(bytes.Repeat([]byte{' '}, secretMargin), text...))
}
