// Package textfile reads the small files that people write for Ferry.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is far above any config, secret or bundle of certificates.
const MaxSize = 4 << 20

// Read gives a file's text, decoded as its byte-order mark says.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(Decode(file), MaxSize+1))
	if err != nil {
		return "", err
	}
	if len(text) > MaxSize {
		return "", fmt.Errorf("%s is larger than %d MiB; is it the right file?", path, MaxSize>>20)
	}
	return string(text), nil
}

// Decode turns r into UTF-8, if it begins with a byte-order mark.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))
}
