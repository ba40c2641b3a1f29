package config

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ferry/ferry/internal/testing/testpeer/fuzzing"
)

// namesAFile has the keys and escapes by which an input could have other files of the machine read.
var namesAFile = regexp.MustCompile(`include|_file|tls|store|\\|!|\x00`)

func FuzzConfig(f *testing.F) {
	f.Add("bridges:\n  a:\n    source: amqp://u:p@h?queue=${FERRY_UNSET:-q}\n    target: queue:b\n    qos: at-most-once\n    batch: {size: 1_000, bytes: 1.5 MB}\n")
	f.Add("x-a: &a {ttl: 1d, quota: {bytes: 4MiB}}\nqueues:\n  q: {<<: *a, thresholds: {high: 90%}}\ntopics: {t: }\nusers: {u: {token: abc, send: ['*']}}\n")
	f.Add("providers: {p: 'amqp://h'}\ndefaults: {saf: {retry: {base: 1s}}}\nsaf: {s: {target: {provider: p, queue: q}}}\nlisten: {http: ':1'}\n")
	path := filepath.Join(f.TempDir(), "ferry.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if namesAFile.MatchString(text) {
			return
		}
		load := func(text string) (c Config, err error) {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			// Aliases may expand to a million values.
			fuzzing.Within(t, 512<<20, func() { c, err = Load(path, validate) })
			if mistakes, ok := errors.AsType[Mistakes](err); err != nil && (!ok || len(mistakes) == 0) {
				t.Fatalf("%#v lists no mistakes", err)
			}
			return c, err
		}
		c, err := load(text)
		if strings.ContainsAny(text, "\r\ufeff") || !utf8.ValidString(text) {
			return
		}
		saved, savedErr := load("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))
		if (err == nil) != (savedErr == nil) || len(saved.Bridges) != len(c.Bridges) || len(saved.Broker.Destinations) != len(c.Broker.Destinations) {
			t.Fatalf("it gives %v, but with a byte-order mark and CRLF %v", err, savedErr)
		}
	})
}
