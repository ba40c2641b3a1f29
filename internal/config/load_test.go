package config

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/localend"
	"github.com/ferry/ferry/qos"
)

// standIn checks endpoints as an adapter does, and never connects.
type standIn struct{ adapters.Adapter }

func (standIn) check(e adapters.Endpoint) error {
	_, err := e.Flag("create")
	return errors.Join(e.Allow("queue", "create", "tls", "auth"), err)
}

func (s standIn) DescribeSource(link adapters.Link) (adapters.SourceCaps, error) {
	return adapters.SourceCaps{Caps: qos.Caps{Name: "the queue"}, Destructive: true}, s.check(link.Endpoint)
}

func (s standIn) DescribeTarget(link adapters.Link) (adapters.TargetCaps, error) {
	return adapters.TargetCaps{}, s.check(link.Endpoint)
}

var validate = Checks{Adapters: map[string]adapters.Adapter{"amqp": standIn{}, "queue": localend.New(nil), "topic": localend.New(nil)}}

type files map[string]string

// write makes the files in a new folder, and moves into it.
func (f files) write(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range f {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func (f files) load(t *testing.T, path string) Config {
	t.Helper()
	f.write(t)
	c, err := Load(path, validate)
	if err != nil {
		t.Fatal(err)
	}
	c.document = nil // it knows lines, which differ between files that mean the same
	return c
}

func load(t *testing.T, text string) Config {
	t.Helper()
	return files{"ferry.yaml": text}.load(t, "ferry.yaml")
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func reveal(t *testing.T, s adapters.Secret) string {
	t.Helper()
	text, err := s.Reveal()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

const ends = `source: "amqp://a?queue=in", target: "amqp://b?queue=out"`

func TestAFileWithNoValuesGivesTheDefaults(t *testing.T) {
	for _, text := range []string{"", "\n\n", "# nothing\n", "---\n", "---\n...\n---\n", "{}", "\ufeff", "bridges:\nlog:\ninclude:\ndefaults:\n  bridges:\n"} {
		same(t, load(t, text), Default())
	}
}

func TestEveryKeyReachesItsField(t *testing.T) {
	got := load(t, `
name: store-17
data: var/store
listen: {http: "[::1]:8000", health: ":8001"}
quota: {messages: 5_000, bytes: 10 GB}
disk: {min_free: 1048576}
memory: 1.5GiB
workers: 3
shutdown: {drain: ALL, timeout: 1m 30s}
log: {level: Debug, format: JSON}
bridges:
  b:
    source: amqp://a?queue=in
    target: {url: "amqp://b,c:5673/sales", Queue: 007, create: true}
    qos: Atmost-once
    allow_degradation: yes
    selector: a = 1
    unmatched: Dead_Letter
    durable: false
    subscription: mine
    started: False
    async: off
    max_idle: 7d
    batch: {size: 010, bytes: 2KiB, interval: 5ms}
    transaction_timeout: 4s
    reconnect: {min: 1s, increment: 0, max: 3s}
    in_doubt: skip
    buffer: {bytes: 5GiB}
    rate_limit: {messages: 6, bytes: 7}
    reply_to: /queue/replies
    max_hops: 3
    notes: costs $5 or $$6, not $${X}
`)
	want := Config{Name: "store-17", Data: filepath.Join("var", "store"), MinFree: 1 << 20, Memory: 3 << 29, Workers: 3}
	want.Listen.HTTP, want.Listen.Health = "[::1]:8000", ":8001"
	want.Quota.Messages, want.Quota.Bytes = 5000, 10e9
	want.Shutdown.DrainAll, want.Shutdown.Timeout = true, 90*time.Second
	want.Log.Level, want.Log.JSON = slog.LevelDebug, true
	want.Bridges = []engine.Config{{
		Name:   "b",
		Source: adapters.Endpoint{Scheme: "amqp", Hosts: []string{"a"}, Params: map[string]string{"queue": "in"}},
		Target: adapters.Endpoint{Scheme: "amqp", Hosts: []string{"b:5673", "c:5673"}, Path: "sales", Params: map[string]string{"queue": "007", "create": "true"}},
		QoS:    qos.AtMostOnce, AllowDegradation: true, Selector: "a = 1", Unmatched: engine.DeadLetter, Subscription: "mine",
		MaxIdle: 7 * 24 * time.Hour, Batch: engine.Batch{Size: 10, Bytes: 2048, Interval: 5 * time.Millisecond},
		TransactionTimeout: 4 * time.Second, Reconnect: engine.Reconnect{Min: time.Second, Max: 3 * time.Second},
		InDoubt: engine.Skip, BufferBytes: 5 << 30, RateLimit: engine.RateLimit{Messages: 6, Bytes: 7},
		ReplyTo: "/queue/replies", MaxHops: 3, Notes: "costs $5 or $$6, not ${X}",
	}}
	same(t, got, want)
}

func TestDefaultsMergeKeyByKey(t *testing.T) {
	c := load(t, `
bridges:
  z: {source: {queue: one}, batch: {size: 5}}
  a: {source: "amqp://other?queue=two", batch: }
defaults:
  bridges:
    source: {provider: p, create: true}
    target: amqp://b?queue=out
    batch: {size: 9, interval: 1s}
providers:
  p: amqp://a
`)
	z, a := c.Bridges[0], c.Bridges[1]
	same(t, z.Batch, engine.Batch{Size: 5, Bytes: 4 << 20, Interval: time.Second})
	same(t, a.Batch, engine.Batch{Size: 9, Bytes: 4 << 20, Interval: time.Second})
	same(t, z.Source.String(), "amqp://a?create=true&queue=one")
	same(t, a.Source.String(), "amqp://other?queue=two")
}

func TestAnEndpointAddsToItsProviderAndLeavesItAlone(t *testing.T) {
	c := load(t, `
providers:
  p: {url: "amqp://old:one@a?queue=usual", password: two, tls: true}
endpoints:
  mine: {provider: p, queue: special, user: me, tls: false}
bridges:
  b: {source: mine, target: {provider: p}}
`)
	source, target := c.Bridges[0].Source, c.Bridges[0].Target
	same(t, []string{source.String(), source.Login.User, reveal(t, source.Login.Password)}, []string{"amqp://a?queue=special&tls=false", "me", "two"})
	same(t, []string{target.String(), target.Login.User}, []string{"amqp://a?queue=usual&tls=true", "old"})
}

func TestAnchorsAndMergeKeysFollowYAML(t *testing.T) {
	c := load(t, `
x-first: &first {notes: first, subscription: first}
x-second: &second {notes: second, subscription: second, started: false, `+ends+`}
bridges:
  a: &a
    subscription: own
    <<: [*first, *second]
  b: *a
`)
	same(t, len(c.Bridges), 2)
	for _, b := range c.Bridges {
		same(t, []any{b.Notes, b.Subscription, b.Started}, []any{"first", "own", false})
	}
}

func TestPathsStartAtTheFileThatHoldsThem(t *testing.T) {
	c := files{
		"etc[1]/ferry.yaml":          "include: [conf.d/*.yaml, conf.d/a.yaml, '*.yaml', none/*.yaml]\nlog: {level: warn}\nbridges:\n",
		"etc[1]/conf.d/a.yaml":       "include: ../shared/p.yml\nbridges: {a: {source: {provider: p}, target: 'amqp://b'}}",
		"etc[1]/conf.d/b.yaml":       "include: ../shared/p.yml\nlog: {format: json}\nbridges: {b: {" + ends + "}}",
		"etc[1]/conf.d/.#b.yaml":     "an editor's lock",
		"etc[1]/conf.d/old.yaml/x":   "",
		"etc[1]/shared/p.yml":        "providers: {p: {url: 'amqp://a', token_file: token, credentials_file: token, tls: {ca: certs/ca.pem}}}",
		"etc[1]/shared/token":        "\ufeffs3cret\r\n",
		"etc[1]/shared/certs/ca.pem": "",
	}.load(t, "etc[1]/ferry.yaml")
	same(t, filepath.ToSlash(c.Data), "etc[1]/ferry-data")
	same(t, []any{c.Log.Level, c.Log.JSON, len(c.Bridges)}, []any{slog.LevelWarn, true, 2})
	source := c.Bridges[0].Source
	same(t, filepath.ToSlash(source.TLS.CA), "etc[1]/shared/certs/ca.pem")
	same(t, reveal(t, source.Login.Credentials), "s3cret")

	if err := os.WriteFile("etc[1]/shared/token", []byte("renewed"), 0o600); err != nil {
		t.Fatal(err)
	}
	same(t, reveal(t, source.Login.Token), "renewed")
}

func TestAFileFromWindowsReadsTheSame(t *testing.T) {
	const text = "name: a\nbridges:\n  b:\n    source: amqp://a\n    target: amqp://b\n    notes: |\n      one\n      two\n"
	same(t, load(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), load(t, text))
}

func TestTheManualNamesEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../../docs/config.md")
	if err != nil {
		t.Fatal(err)
	}
	var walk func(prefix string, f form)
	walk = func(prefix string, f form) {
		if f.each != nil {
			walk("", *f.each)
		}
		for _, k := range f.keys {
			switch path := prefix + k.name; {
			case len(k.keys) > 0 && prefix != "defaults.":
				walk(path+".", k.form)
			case !strings.Contains(string(manual), "`"+path+"`"):
				t.Errorf("docs/config.md lacks `%s`", path)
			case k.each != nil:
				walk("", k.form)
			}
		}
	}
	walk("", top.form)
}
