package config

import (
	"bytes"
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/ferry/ferry/internal/base/spelling"
)

const schemaFile = "../../configs/ferry.schema.json"

var updateSchema = flag.Bool("update-schema", false, "rewrite "+schemaFile)

// schemaPart has values of any JSON type.
type schemaPart = map[string]any

var (
	schemaVariable = schemaPart{"$ref": "#/definitions/variable"}
	schemaScalar   = []string{"string", "number", "boolean", "null"}
)

// schemaOf refuses nothing that the loader takes. Ranges and references are left to ferry check.
func schemaOf(path string, f form) schemaPart {
	either := func(forms ...schemaPart) schemaPart {
		return schemaPart{"description": f.about, "anyOf": append(forms, schemaPart{"type": "null"})}
	}
	like := func(pattern string) schemaPart { return schemaPart{"type": "string", "pattern": pattern} }
	names, isChoice := strings.CutPrefix(f.about, "one of ")
	switch {
	case f.about == endpointForm.about, strings.HasSuffix(path, ".error_destination"):
		return schemaPart{"$ref": "#/definitions/endpoint"}
	case f.items != nil:
		return either(schemaPart{"type": "array", "items": schemaOf(path+".*", *f.items)}, schemaOf(path+".*", *f.items))
	case f.each != nil:
		return schemaPart{"type": []string{"object", "null"}, "additionalProperties": schemaOf(path+".*", *f.each)}
	case f.keys != nil:
		return schemaOfMap(path, f)
	case strings.HasPrefix(f.about, "a list"):
		return either(schemaPart{"type": append([]string{"array"}, schemaScalar...), "items": schemaPart{"type": schemaScalar}})
	case f.about == migration.about: // an editor may take off for false
		choices := strings.Split(names, ", ")
		return either(schemaPart{"enum": choices}, schemaPart{"const": false}, like(spelledAnyhow(append(choices, "false")...)), schemaVariable)
	case isChoice:
		choices := strings.Split(names, ", ")
		return either(schemaPart{"enum": choices}, like(spelledAnyhow(choices...)), schemaVariable)
	case f.about == level.about:
		choices := []string{"exactly-once", "duplicate-okay", "at-least-once", "at-most-once"}
		return either(schemaPart{"enum": choices}, like(spelledAnyhow(choices...)), schemaVariable)
	case f.about == boolean.about:
		return either(schemaPart{"type": "boolean"}, like(spelledAnyhow("true", "false", "yes", "no", "on", "off")), schemaVariable)
	case f.about == count[int](0).about:
		return either(schemaPart{"type": "integer", "minimum": 0}, like(`^ *\+?[0-9_]+ *$`), schemaVariable)
	case f.about == duration(0).about:
		return either(schemaPart{"const": 0}, like(`^ *([0.]+|[0-9].*[dhmsDHMS]) *$`), schemaVariable)
	case f.about == size[int](0).about:
		return either(schemaPart{"type": "integer", "minimum": 0}, like(`^ *[0-9][0-9_.]* *[A-Za-z]* *$`), schemaVariable)
	}
	return schemaPart{"description": f.about, "type": schemaScalar}
}

func schemaOfMap(path string, f form) schemaPart {
	types, properties := []string{"object", "null"}, schemaPart{}
	for _, k := range f.keys {
		properties[k.name] = schemaOf(path+"."+k.name, k.form)
	}
	switch path {
	case ".providers.*": // or its URL
		types = append(types, "string")
	case ".providers.*.tls": // or tls: true
		types = append(types, "string", "boolean")
	}
	return schemaPart{"type": types, "properties": properties, "additionalProperties": false}
}

// spelledAnyhow matches what spelling.Fold makes one of these. Schemas have no flag for letter case.
func spelledAnyhow(words ...string) string {
	var patterns []string
	for _, word := range words {
		pattern := ""
		for _, r := range spelling.Fold(word) {
			pattern += "[" + string(r) + string(unicode.ToUpper(r)) + "][-_ ]*"
		}
		patterns = append(patterns, pattern)
	}
	return "^[-_ ]*(" + strings.Join(patterns, "|") + ")$"
}

func wholeSchema() schemaPart {
	// An endpoint's other keys are its URL's parameters, which only its adapter knows.
	endpoint := schemaOfMap(".providers.*", providerKeys.form)
	endpoint["description"], endpoint["additionalProperties"] = endpointForm.about, schemaPart{"type": schemaScalar}
	whole := schemaOf("", top.form)
	whole["$schema"], whole["title"] = "http://json-schema.org/draft-07/schema#", "ferry.yaml"
	whole["patternProperties"] = schemaPart{"^x-": true}
	whole["definitions"] = schemaPart{"endpoint": endpoint, "variable": schemaPart{"type": "string", "pattern": `\$\{[A-Za-z_]`}}
	return whole
}

func TestTheSchemaIsThatOfTheKeyTables(t *testing.T) {
	want, err := json.MarshalIndent(wholeSchema(), "", " ")
	if want = append(want, '\n'); err == nil && *updateSchema {
		err = os.WriteFile(schemaFile, want, 0o644)
	}
	if got, _ := os.ReadFile(schemaFile); err != nil || !bytes.Equal(got, want) {
		t.Errorf("run go test ./internal/config -run Schema -update-schema (%v)", err)
	}
}

func TestTheSchemaTakesTheExamplesAndRefusesMistakes(t *testing.T) {
	schema := jsonschema.NewCompiler().MustCompile(schemaFile)
	validate := func(text string) error {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(document)
	}
	good := []string{
		"", "bridges:", "x-shared: {any: thing}", "include: a.yaml", "providers: {p: 'nats://h', q: {url: 'nats://h', tls: true}}",
		"workers: ${N}\nauto_create: ${A:-no}\nmemory: ${M}MiB\nlog: {level: '${L}'}\nshutdown: {timeout: '${T}'}",
		"bridges: {b: {source: {provider: p, queue: 7}, qos: Atmost-once, unmatched: Dead_Letter, async: off, max_idle: 0, batch: {bytes: 1.5 GB}}}",
		"queues: {q: {error_destination: {queue: e}, ttl: 7d}, r: }",
	}
	written := len(good)
	err := filepath.WalkDir(filepath.Dir(schemaFile), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" || strings.HasPrefix(filepath.Base(path), "alerts") {
			return err
		}
		text, err := os.ReadFile(path)
		good = append(good, string(text))
		return err
	})
	if err != nil || len(good) == written {
		t.Fatalf("found no examples: %v", err)
	}
	for _, text := range good {
		if err := validate(text); err != nil {
			t.Errorf("%.200s: %v", text, err)
		}
	}
	for _, text := range []string{
		"ferries: {}", "bridges: {b: {selecter: x}}", "saf: {s: {window: {sise: 1}}}", "providers: {p: {pasword: x}}", "defaults: {queues: {on_full: block}}",
		"bridges: {b: {qos: twice}}", "bridges: {b: {max_idle: 60}}", "workers: many", "auto_create: 3", "memory: lots", "bridges: [a]", "log: {format: xml}",
	} {
		if validate(text) == nil {
			t.Errorf("%s passes", text)
		}
	}
}
