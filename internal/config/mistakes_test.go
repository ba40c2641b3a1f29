package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/base/textfile"
)

func (f files) mistakes(t *testing.T) []string {
	t.Helper()
	f.write(t)
	_, err := Load("ferry.yaml", validate)
	if _, ok := errors.AsType[Mistakes](err); !ok {
		t.Fatalf("got %v, want mistakes", err)
	}
	return strings.Split(err.Error(), "\n")
}

// expect wants one mistake for each of starts, in order.
func (f files) expect(t *testing.T, starts ...string) {
	t.Helper()
	got := f.mistakes(t)
	ok := len(got) == len(starts)
	for i := 0; ok && i < len(got); i++ {
		ok = strings.HasPrefix(filepath.ToSlash(got[i]), starts[i])
	}
	if !ok {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(starts, "\n"))
	}
}

func TestAllMistakesComeAtOnceEachAtItsLine(t *testing.T) {
	files{"ferry.yaml": `listen: {http: "0.0.0.0:7380"}
memory: 1,5 GB
providers:
  rabbit:
    url: amqp://a
    password: ${FERRY_TEST_UNSET}
bridges:
  audit:
    selecter: a = 1
    max_idle: 60
    source:
      provider: rabbit
      queu: in
      crate: true
    target: {provider: rabit}
    in_doubt: resent
    batch:
      size: 0
      bytes: lots
    started: true
    started: false
  bad name:
    source: amqp://a:99999
    selector: a == 1
    reconnect: {min: 2m}
  loop:
    source: amqp://a
    target: amqp://a
    selector: a = 1
    size: 4
`}.expect(t,
		`ferry.yaml:1: listen.http: "0.0.0.0:7380" is not on loopback, and there are no users, so anyone could use it; add one under users`,
		`ferry.yaml:2: memory: "1,5 GB" is not a size`,
		`ferry.yaml:6: providers.rabbit.password: ${FERRY_TEST_UNSET} is not set`,
		`ferry.yaml:9: bridges.audit: unknown key "selecter"; did you mean "selector"?`,
		`ferry.yaml:10: bridges.audit.max_idle: 60 needs a unit, such as 60s`,
		`ferry.yaml:13: bridges.audit.source.queu: unknown parameter "queu"; did you mean "queue"?`,
		`ferry.yaml:14: bridges.audit.source.crate: unknown parameter "crate"; did you mean "create"?`,
		`ferry.yaml:15: bridges.audit.target.provider: "rabit" is not the name of any provider; did you mean "rabbit"?`,
		`ferry.yaml:16: bridges.audit.in_doubt: "resent" is not a choice here; did you mean "resend"?`,
		`ferry.yaml:18: bridges.audit.batch.size: must be from 1`,
		`ferry.yaml:19: bridges.audit.batch.bytes: "lots" is not a size`,
		`ferry.yaml:21: bridges.audit.started: repeats the key on line 20`,
		`ferry.yaml:22: bridges.bad name: a bridge's name`,
		`ferry.yaml:22: bridges.bad name: has no target`,
		`ferry.yaml:23: bridges.bad name.source: the URL's hosts are malformed`,
		`ferry.yaml:24: bridges.bad name.selector: column 3: "=="`,
		`ferry.yaml:25: bridges.bad name.reconnect.max: must be at least reconnect.min`,
		`ferry.yaml:28: bridges.loop.target: is the same as the source`,
		`ferry.yaml:29: bridges.loop.selector: the queue cannot keep`,
		`ferry.yaml:30: bridges.loop: unknown key "size"; did you mean to indent it under "batch"?`,
	)
}

func TestOneSlipIsOneMistake(t *testing.T) {
	const two = "bridges: {a: {" + ends + "}, b: {" + ends + ", started: false}}\n"
	const user = "\nbridges: {a: {source: {provider: p}, target: 'amqp://b'}}"
	for text, want := range map[string]string{
		"log:\n\tlevel: info\n":                                 "2: the line is indented with a tab",
		"name: a\nlog:\n  level: info\n\tformat: json\n":        "4: the line is indented with a tab",
		"name: a\nlog:\n    level: info\n  format: json\n#\n":   "4: not valid YAML",
		"name: a\r\nlog:\r\n  level: info\r\n   format: json\n": "4: not valid YAML",
		"name: 'a\nworkers: 1\n":                                "1: not valid YAML: a quote is never closed",
		"name: a\nlog: {level: ${LEVEL}}\nworkers: 1\n":         `2: not valid YAML: did not find expected ',' or '}'; close each bracket, and inside brackets put quotes round a value that has "${"`,
		"name: a\ndata: \"C:\\Users\"\n":                        `2: not valid YAML: inside double quotes`,
		"name: a\n# caf\xe9 au lait\nworkers: 1\n":              "2: the line is not plain UTF-8",
		"name: a\ndata: *nowhere\nworkers: 1\n":                 `2: "*" refers to an anchor`,
		"name: a\n---\nname: b\n":                               "2: a second YAML document",
		"name:\u00a0a\nworkers: 1\n":                            "2: this line or the one above has a no-break space",
		"```yaml\nname: a\n```\n":                               "1: the line is a Markdown fence",
		"- name: a\n":                                           "1: expected a map but found a list",
		"data:\n":                                               "1: data: has no value",
		"name: a b\n":                                           "1: name: the value cannot name an instance",
		"name: !env NAME\n":                                     "1: name: YAML takes",
		"name: ${A-b}\n":                                        `1: name: a "${" begins no variable`,
		"name: ${A:-${B}}\n":                                    `1: name: a "${" begins no variable`,
		"name: ${FERRY_TEST_A}${FERRY_TEST_B}\n":                "1: name: ${FERRY_TEST_A} and ${FERRY_TEST_B} are not set",
		"data: ~/store\n":                                       `1: data: "~" is not expanded`,
		"workers: -1\n":                                         `1: workers: "-1" is too small`,
		"workers: 1.5\n":                                        `1: workers: 1.5 is not a whole number`,
		"memory: 256\n":                                         "1: memory: 256 is too small",
		"quota: {messages: 0}\n":                                "1: quota.messages: 0 is too small",
		"shutdown: {timeout: 999999d}\n":                        `1: shutdown.timeout: "999999d" is too large`,
		"listen: {http: 7380}\n":                                "1: listen.http: 7380 is not an address",
		"listen: {http: ':7380'}\n":                             `1: listen.http: ":7380" is not on loopback`,
		"listen: {health: '127.0.0.1:7380'}\n":                  "1: listen.health: listen.http has the same",
		"log: {<<: 3}\n":                                        `1: log: "<<" merges maps`,
		"log: debug\n":                                          "1: log: expected a map",
		"bridges:\n- name: a\n":                                 "1: bridges: expected a map but found a list",
		"bridges: {a: 3}\n":                                     "1: bridges.a: expected a map",
		"bridges: {a: {" + ends + "}, qos: exactly-once}\n":     "1: bridges.qos: this key belongs under a name",
		two + "defaults: {bridges: {max_idle: 5}}":              "2: defaults.bridges.max_idle: 5 needs a unit",
		two + "defaults: {bridges: {batch: {size: 0}}}":         "2: defaults.bridges.batch.size: must be",
		"defaults: {bridges: {qos: twice}}":                     `1: defaults.bridges.qos: "twice" is not a level`,
		"providers: {p: {user: a}}" + user:                      "1: providers.p: has no url",
		"providers: {p: {url: nonsense}}" + user:                "1: providers.p.url: not a URL",
		"providers: {p: {url: 'amqp://a', queue: q}}" + user:    `1: providers.p: unknown key "queue"`,
		"endpoints: {e: {stream: s}}":                           "1: endpoints.e: has neither provider nor url",
		"endpoints: {e: {url: 'amqp://a', pasword: x}}":         `1: endpoints.e: unknown key "pasword"; did you mean "password"?`,
		"bridges: {a: {source: in, target: 'amqp://b'}}":        `1: bridges.a.source: "in" is not the name of any endpoint; define it under endpoints`,

		"providers: {p: {url: 'amqp://a', password_file: no.txt}}" + user:             "1: providers.p.password_file: cannot read no.txt",
		"providers: {p: {url: 'amqp://a', token: a, token_file: ferry.yaml}}" + user:  "1: providers.p.token_file: token is set too",
		"providers: {p: {url: 'amqp://a', tls: {cert: ferry.yaml}}}" + user:           "1: providers.p.tls: has only one of cert and key",
		"providers: {p: 'amqp://a'}\nbridges: {a: {source: p, target: 'amqp://b'}}":   `2: bridges.a.source: "p" is a provider`,
		"bridges: {a: {" + ends + ", selector: a = 1, unmatched: dorp}}":              `1: bridges.a.unmatched: "dorp"`,
		"bridges: {a: {" + ends + ", reconnect: {min: 1, max: 2s}}}":                  "1: bridges.a.reconnect.min: 1 needs a unit",
		"include: gone.yaml\nbridges: {a: {source: elsewhere, target: 'amqp://b'}}\n": "1: include: cannot read gone.yaml",
	} {
		files{"ferry.yaml": text}.expect(t, "ferry.yaml:"+want)
	}
}

func TestAMissingFileIsAMistake(t *testing.T) {
	files{}.expect(t, "ferry.yaml: cannot read the file")
}

func TestIncludedFilesReportTheirOwnLines(t *testing.T) {
	files{
		"ferry.yaml": "include: [d/*.yaml, 'd/**/x.yaml', 'd/[']\nname: a\nbridges:\n  one: {" + ends + "}\n",
		"d/a.yaml":   "name: b\ninclude: ../ferry.yaml\nbridges:\n  one: {" + ends + "}\n",
		"d/b.yaml":   "\nlog: [\n",
	}.expect(t,
		"d/a.yaml:1: name: is also set at ferry.yaml:2",
		"d/a.yaml:2: include: ferry.yaml includes itself",
		"d/a.yaml:4: bridges.one: is also set at ferry.yaml:4",
		"d/b.yaml:2: not valid YAML",
		`ferry.yaml:1: include: "**" is not supported`,
		"ferry.yaml:1: include: the pattern is malformed",
	)
}

func TestAliasesCannotExpandWithoutBound(t *testing.T) {
	laughs := "x-0: &a0 [ha, ha]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	long := "x-a: &a " + strings.Repeat("a", 1<<20) + "\nx-b: [" + strings.Repeat("*a, ", 100) + "]"
	for text, want := range map[string]string{
		laughs:                     "with aliases expanded",
		long:                       "with aliases expanded",
		"log: &a {a: *a, b: *a}\n": "values nest more than 64 deep",
		"log: &a {<<: [*a, *a]}\n": "values nest more than 64 deep",
	} {
		if got := (files{"ferry.yaml": text}).mistakes(t); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%.40q: got %.200q, want %s", text, got, want)
		}
	}
}

func TestFilesPastTheTotalSizeAreNotDroppedInSilence(t *testing.T) {
	large := files{"ferry.yaml": "include: d/*"}
	for i := range maxBytes / textfile.MaxSize {
		large[fmt.Sprint("d/", i)] = "#" + strings.Repeat("-", textfile.MaxSize-1)
	}
	large.expect(t, "ferry.yaml:1: with aliases expanded and files included")
}

func TestIncludesStopAtTheLimit(t *testing.T) {
	many := files{"ferry.yaml": "include: d/*"}
	for i := range maxFiles {
		many[fmt.Sprint("d/", i)] = ""
	}
	many.expect(t, "ferry.yaml:1: include: more than 10000 files")
}

func TestAFloodOfMistakesIsCutShort(t *testing.T) {
	var text strings.Builder
	for i := range maxMistakes + 5 {
		fmt.Fprintf(&text, "k%d: 1\n", i)
	}
	got := files{"ferry.yaml": text.String()}.mistakes(t)
	same(t, got[maxMistakes:], []string{"there may be more; correct these first"})
}
