package store

import "bytes"

// secretMargin is a page of SQLite's. A row shares at most its first page with other rows, and
// SQLite leaves stray copies of that part as it moves them about. The rest has pages to itself.
const secretMargin = 16 << 10

// SealSecret is SealBytes for JSON that holds a secret, which a Change with Erase can then remove
// without a trace. It puts white space before the text.
func SealSecret(text []byte) []byte {
	return SealBytes(append(bytes.Repeat([]byte{' '}, secretMargin), text...))
}
