package promises_test

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/listen/httpserver"
)

// The Go API has a list of its own, in internal/testing/layout.
func TestNoNameOfAReleaseIsGone(t *testing.T) {
	var schema schemaPart
	must(t, json.Unmarshal(read(t, "../../../configs/ferry.schema.json"), &schema))
	now := slices.Concat(flags(t), schema.keys("key "), routes(), metrics(t), jsonNames(t))

	const list = "testdata/names.txt"
	kept := strings.FieldsFunc(string(read(t, list)), func(r rune) bool { return r == '\n' })
	if *record {
		kept = slices.Compact(slices.Sorted(slices.Values(append(kept, now...))))
		write(t, list, []byte(strings.Join(kept, "\n")+"\n"))
	}
	for _, name := range kept {
		if !slices.Contains(now, name) {
			t.Errorf("%s is gone", name)
		}
	}
	for _, name := range now {
		if !slices.Contains(kept, name) {
			t.Errorf("%s is new, and will be kept for good; if you mean that, run this test with -record", name)
		}
	}
}

// found gives what a pattern's group matches, each after prefix.
func found(prefix, pattern, text string) (names []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		names = append(names, prefix+match[1])
	}
	return names
}

// flags gives a command with its flags, and the same for those below it.
func flags(t *testing.T, words ...string) []string {
	name, help := strings.Join(append([]string{"ferry"}, words...), " "), command(t, append(words, "--help")...)
	_, options, _ := strings.Cut(help, "\nFlags:")
	names := append(found(name+" ", `(?m)^ +((?:-\w, )?--[\w-]+)`, options), name)
	_, below, _ := strings.Cut(help, "Available Commands:")
	below, _, _ = strings.Cut(below, "\n\n")
	for _, word := range found("", `\n  (\S+)`, below) {
		names = append(names, flags(t, append(slices.Clip(words), word)...)...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "--help") })
}

type schemaPart struct {
	Definitions, Properties map[string]schemaPart
	// AdditionalProperties is false, or what each named entry holds.
	AdditionalProperties json.RawMessage
	AnyOf                []schemaPart
}

func (s schemaPart) keys(prefix string) (names []string) {
	for key, part := range s.Properties {
		names = append(append(names, prefix+key), part.keys(prefix+key+".")...)
	}
	for name, part := range s.Definitions {
		names = append(names, part.keys(prefix+"("+name+").")...)
	}
	for _, choice := range s.AnyOf {
		names = append(names, choice.keys(prefix)...)
	}
	var entry schemaPart
	if json.Unmarshal(s.AdditionalProperties, &entry) == nil {
		names = append(names, entry.keys(prefix+"*.")...)
	}
	return names
}

func routes() (names []string) {
	for _, route := range httpserver.Routes() {
		name := "route " + route.Method + " " + route.Path
		names = append(names, name)
		for _, param := range route.Params {
			names = append(names, name+" "+param)
		}
	}
	return names
}

func metrics(t *testing.T) []string {
	f := start(t, current("ferry.db"), inFolder(folderWith(t, current("ferry.db"))))
	return found("metric ", `# TYPE (ferry_\S+ \w+)`, f.do("GET /metrics"))
}

// jsonNames are those of answers, of link heads and of the adapters' states. The stores among the
// fixtures hold those of stored records.
func jsonNames(t *testing.T) (names []string) {
	for of, patterns := range map[string]string{
		"answer": "internal/control/api/*.go internal/engine/status.go internal/engine/journal/books.go internal/saf/status.go internal/cluster/described.go internal/queues/status.go " +
			"internal/wire/msgjson/*.go internal/app/cli/*.go qos/*.go",
		"link": "internal/wire/link/*.go", "kafka": "adapters/kafka/*.go", "nats": "adapters/nats/*.go", "rabbitmq": "adapters/rabbitmq/*.go", "stomp": "adapters/stomp/*.go",
	} {
		for pattern := range strings.FieldsSeq(patterns) {
			paths, err := filepath.Glob("../../../" + pattern)
			must(t, err)
			for _, path := range paths {
				if !strings.HasSuffix(path, "_test.go") {
					names = append(names, found("json "+of+" ", "`json:\"(\\w+)", string(read(t, path)))...)
				}
			}
		}
	}
	return names
}
