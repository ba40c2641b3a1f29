package httpserver

import (
	"encoding"
	"encoding/json"
	"net/http"
	"path"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/nullable"
	"github.com/ferry/ferry/internal/base/release"
	"github.com/ferry/ferry/internal/control/api"
)

// object is a part of the OpenAPI description, whose values are of any JSON type.
type object = map[string]any

func (*call) showOpenAPI() (object, error) { return describe(Routes()), nil }

// describe builds the OpenAPI description from the routes and the types of their answers.
func describe(routes []Route) object {
	paths, schemas := map[string]object{}, schemas{}
	for _, r := range routes {
		if paths[r.Path] == nil {
			paths[r.Path] = object{}
		}
		paths[r.Path][strings.ToLower(r.Method)] = r.operation(schemas)
	}
	return object{
		"openapi": "3.1.0",
		"info": object{"title": "Ferry", "version": release.Version(), "description": "x-role is the least role that may use an operation. " +
			"An operation with no body of its own also takes its query parameters as a JSON object in the body."},
		"paths":    paths,
		"security": []object{{"bearer": []string{}}, {"basic": []string{}}},
		"components": object{"schemas": schemas, "securitySchemes": object{
			"bearer": object{"type": "http", "scheme": "bearer"}, "basic": object{"type": "http", "scheme": "basic"},
		}},
	}
}

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

func (r Route) operation(s schemas) object {
	parameters := []object{}
	for _, name := range wildcard.FindAllStringSubmatch(r.Path, -1) {
		parameters = append(parameters, object{"name": name[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, name := range r.Params {
		p := aboutParams[name]
		parameters = append(parameters, object{"name": name, "in": "query", "description": p.about, "schema": object{"type": p.kind}})
	}
	if r.gives == reflect.TypeFor[api.Sent]() {
		parameters = append(parameters, object{"name": "Idempotency-Key", "in": "header", "description": "A repeat with the same key stores nothing more.",
			"schema": object{"type": "string", "maxLength": maxKey}})
	}
	content := object{r.media: object{}}
	if r.media == "" {
		content = s.content(r.gives)
	}
	if r.isGuarded() {
		content = object{"application/json": object{"schema": object{"anyOf": []object{s.of(r.gives), s.of(reflect.TypeFor[effect.Effect]())}}}}
	}
	operation := object{"summary": r.summary, "parameters": parameters, "responses": object{
		"200":     object{"description": http.StatusText(http.StatusOK), "content": content},
		"default": object{"description": "The cause and the fix.", "content": s.content(reflect.TypeFor[api.Failure]())},
	}}
	if r.takes != nil {
		operation["requestBody"] = object{"required": true, "content": s.content(r.takes)}
	}
	if r.Public {
		operation["security"] = []object{}
	} else {
		operation["x-role"] = r.Role.String()
	}
	return operation
}

// schemas are those of the structs that have been met, by name.
type schemas map[string]object

func (s schemas) content(t reflect.Type) object {
	return object{"application/json": object{"schema": s.of(t)}}
}

// of follows encoding/json.
func (s schemas) of(t reflect.Type) object {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.RawMessage](), kind == reflect.Map:
		return object{"type": "object"}
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case kind == reflect.Pointer:
		return object{"anyOf": []object{s.of(t.Elem()), {"type": "null"}}}
	case kind == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return object{"type": "string"}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind == reflect.Float64:
		return object{"type": "number"}
	case kind == reflect.Slice:
		return object{"type": "array", "items": s.of(t.Elem())}
	case kind != reflect.Struct:
		return object{"type": "integer", "format": "int64"}
	case t.Name() == "":
		return s.ofStruct(t)
	}
	name := path.Base(t.PkgPath()) + "." + t.Name()
	s[name] = s.ofStruct(t)
	return object{"$ref": "#/components/schemas/" + name}
}

func (s schemas) ofStruct(t reflect.Type) object {
	properties := object{}
	s.addFields(properties, t)
	for name := range nullable.Flags(t) {
		properties[name] = object{"anyOf": []any{properties[name], object{"type": "null"}}}
	}
	return object{"type": "object", "properties": properties}
}

func (s schemas) addFields(properties object, t reflect.Type) {
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			s.addFields(properties, field.Type)
		case field.IsExported() && name != "-":
			properties[name] = s.of(field.Type)
		}
	}
}

// aboutParams are the words of the OpenAPI description.
var aboutParams = map[string]struct{ kind, about string }{
	"ack":             {"string", "client, or auto to remove the messages before the answer."},
	"after":           {"string", `The "next" of the page before.`},
	"all":             {"boolean", "Every dead letter that no other parameter rules out."},
	"bridge":          {"string", "Only this bridge's."},
	"decision":        {"string", "resend, which may repeat messages, or skip, which makes them dead letters."},
	"dry_run":         {"boolean", "Only say what would change."},
	"durable":         {"boolean", "False for a subscription that ends soon after its last receive."},
	"expect":          {"string", "A dry run's token. The operation then affects only the messages that it showed, or is refused."},
	"force":           {"boolean", "Go ahead even if that discards or repeats messages."},
	"forwarding":      {"boolean", "The side that forwards. Naming no side means both."},
	"id":              {"string", "Dead letters' ids, with commas between. In the list, one id of a letter or of its message."},
	"incoming":        {"boolean", "The side that takes sends. Naming no side means both."},
	"limit":           {"integer", "The most in the page."},
	"max":             {"integer", "The most messages to receive."},
	"name":            {"string", "The copy's name, or what is to move."},
	"member":          {"string", "The member that it is to move to."},
	"origin":          {"string", "Only those of this bridge, queue, topic or imported destination."},
	"outgoing":        {"boolean", "The side that delivers. Naming no side means both."},
	"reason":          {"string", "Only those with this reason."},
	"receipt_timeout": {"string", "When unsettled messages come back, such as 30s."},
	"selector":        {"string", "A JMS message selector."},
	"timeout":         {"string", "How long the search may take, such as 1m."},
	"subscription":    {"string", "The subscription's name."},
	"to":              {"string", "Where the messages go, such as queue:NAME. In a rewind, a time in RFC 3339."},
	"wait":            {"string", "How long to wait for the first message, such as 2s."},
}
