package config

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

// leaves gives the path of every key that takes one value.
func leaves(path []string, f form) (all [][]string) {
	if f.each != nil {
		return leaves(append(slices.Clip(path), "x"), *f.each)
	}
	for _, k := range f.keys {
		all = append(all, leaves(append(slices.Clip(path), k.name), k.form)...)
	}
	if f.keys == nil {
		return [][]string{path}
	}
	return all
}

// withMaps gives a config in which the maps along path exist, and the innermost of them.
func withMaps(t *testing.T, path []string) (whole, inner map[string]any) {
	text := `{store: {url: "postgres://h/db"}, users: {x: {token: t}}, providers: {x: {url: "amqp://h"}}, endpoints: {x: "queue:e"},
  bridges: {x: {source: "queue:a", target: "queue:b"}}, saf: {x: {target: "queue:c"}}}`
	if err := yaml.Unmarshal([]byte(text), &whole); err != nil {
		t.Fatal(err)
	}
	if len(path) > 0 && path[0] == "queues" {
		delete(whole, "saf") // it has the same name
	}
	if slices.Contains(path, "routes") {
		whole["bridges"] = map[string]any{"x": map[string]any{"source": "queue:a", "routes": map[string]any{"x": map[string]any{"target": "queue:b"}}}}
	}
	inner = whole
	for _, name := range path {
		if _, is := inner[name].(map[string]any); !is {
			inner[name] = map[string]any{}
		}
		inner = inner[name].(map[string]any)
	}
	return whole, inner
}

func TestEveryBlankKeyCountsAsLeftOutUnlessItGuardsOrLocates(t *testing.T) {
	needed := []string{"data", "url", "password", "token", "cert", "key", "ca", "client_ca", "source", "target"}
	schema := jsonschema.NewCompiler().MustCompile(schemaFile)
	t.Chdir(t.TempDir())
	load := func(document map[string]any) (Config, error) {
		text, _ := yaml.Marshal(document)
		files{"ferry.yaml": strings.ReplaceAll(string(text), ": null", ":")}.write(t)
		c, err := Load("ferry.yaml", validate)
		c.document = nil
		for i := range c.Users {
			c.Users[i].Token = Cluster{}.Password // functions never compare equal
		}
		return c, err
	}
	for _, path := range leaves(nil, top.form) {
		last := path[len(path)-1]
		if path[0] == "endpoints" || slices.Contains(path, "oauth") || slices.Contains(path[:len(path)-1], "tls") && path[0] == "listen" && last != "cert" ||
			path[0] == "defaults" && slices.Contains(needed, last) {
			continue // these need keys beside them
		}
		document, inner := withMaps(t, path[:len(path)-1])
		want, _ := load(document)
		inner[last] = nil
		got, err := load(document)
		switch isNeeded := slices.Contains(needed, last) || strings.HasSuffix(last, "_file"); {
		case isNeeded && (err == nil || !strings.Contains(err.Error(), last+": has no value")):
			t.Errorf("%v: got %v, want a mistake", path, err)
		case !isNeeded && (err != nil || !reflect.DeepEqual(got, want) || schema.Validate(document) != nil):
			t.Errorf("%v: got %v, and from the schema %v\n%+v\nwant\n%+v", path, err, schema.Validate(document), got, want)
		}
	}
}

func TestABlankKeyTakesItsDefaultInEverySpelling(t *testing.T) {
	c := files{"ferry.yaml": `defaults: {bridges: {selector: a = 1, unmatched: drop, source: {url: "amqp://h", create: true}, target: "queue:out", started: false}}
bridges:
  plain:
    selector:
    source:
      queue: q
      auth:
  noted:
    selector:   # none yet
  braces: {notes: "é", selector: , max_idle: }
  quoted: {"selector": }
  tilde: {selector: ~}
  "null": {selector: null}
`}.load(t, "ferry.yaml")
	for _, b := range c.Bridges {
		if _, has := b.Source.Params["auth"]; has || b.Selector != "a = 1" {
			t.Errorf("%s has the selector %q and the source %s", b.Name, b.Selector, b.Source)
		}
		if _, has := c.Written(b.Name)["selector"]; has {
			t.Errorf("a clone of %s would be %v", b.Name, c.Written(b.Name))
		}
	}
}

func TestWhatOnlyLooksBlankIsAMistake(t *testing.T) {
	files{"ferry.yaml": `bridges:
  a:
    notes: #123
    selecter:
    source:
      url: amqp://h
      queue: #
    target: queue:out
  b: {source: "queue:b", target: "queue:out", notes: fast, durable }
`}.expect(t,
		`ferry.yaml:3: bridges.a.notes: has no value; write text, in quotes if it begins with "#"`,
		`ferry.yaml:4: bridges.a: unknown key "selecter"`,
		`ferry.yaml:7: bridges.a.source.queue: has no value`,
		`ferry.yaml:9: bridges.b: has no value`)
}
