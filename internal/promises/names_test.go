package promises_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/server"
)

// The Go API has a list of its own, in internal/layout.
func TestNoNameOfAReleaseIsGone(t *testing.T) {
	var schema schemaPart
	must(t, json.Unmarshal(read(t, "../../configs/ferry.schema.json"), &schema))
	now := slices.Concat(flags(t), schema.keys("key "), routes(), metrics(t), jsonNames(t),
		gobFields("gob Request", reflect.TypeFor[cluster.Request]()), gobFields("gob Answer", reflect.TypeFor[cluster.Answer]()))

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
	for _, route := range server.Routes() {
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

// jsonNames are those of answers, of link heads and of stored records, the adapters' states among them.
func jsonNames(t *testing.T) (names []string) {
	tree := os.DirFS("../..")
	must(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if path == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(path, ".go") && !strings.Contains(path, "test") && !strings.HasPrefix(path, "examples") {
			names = append(names, found("json "+filepath.ToSlash(filepath.Dir(path))+" ", "`json:\"(\\w+)", string(read(t, "../../"+path)))...)
		}
		return err
	}))
	return names
}

// gobFields are the names by which a cluster's members understand each other.
func gobFields(prefix string, of reflect.Type) (names []string) {
	switch {
	case of == reflect.TypeFor[cluster.Messages]():
		return nil
	case of.Kind() == reflect.Slice || of.Kind() == reflect.Pointer:
		return gobFields(prefix, of.Elem())
	case of.Kind() == reflect.Struct:
		for field := range of.Fields() {
			if field.IsExported() {
				names = append(append(names, prefix+"."+field.Name), gobFields(prefix+"."+field.Name, field.Type)...)
			}
		}
	}
	return names
}
