package httpserver

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func TestTheDescriptionHasEveryRouteAndNoOther(t *testing.T) {
	var served struct {
		Paths map[string]map[string]struct {
			Summary     string
			Role        string `json:"x-role"`
			RequestBody *struct{}
			Parameters  []struct {
				Name, In, Description string
			}
		}
	}
	if err := json.Unmarshal([]byte(start(t).want(200, `"openapi":"3.1.0"`, "GET /v1/openapi.json").text), &served); err != nil {
		t.Fatal(err)
	}
	params := map[string]bool{}
	for _, route := range Routes() {
		method, role := strings.ToLower(route.Method), roleFor(route).String()
		if route.Public {
			role = ""
		}
		operation, path, query := served.Paths[route.Path][method], route.Path, []string{}
		for _, p := range operation.Parameters {
			if p.In == "path" {
				path = strings.Replace(path, "{"+p.Name+"}", "", 1)
			} else if p.In == "query" && p.Description != "" {
				query, params[p.Name] = append(query, p.Name), true
			}
		}
		if operation.Summary == "" || operation.Role != role || !slices.Equal(query, route.Params) || strings.Contains(path, "{") || route.Body != (operation.RequestBody != nil) {
			t.Errorf("%s is described as %+v; see about.go", route.pattern(), operation)
		}
		if route.gives.Kind() == reflect.Interface {
			t.Errorf("%s: give its handler the type of its answer", route.pattern())
		}
		if delete(served.Paths[route.Path], method); len(served.Paths[route.Path]) == 0 {
			delete(served.Paths, route.Path)
		}
	}
	if len(served.Paths) > 0 || len(aboutParams) != len(params) {
		t.Errorf("more is described than there is: %v", slices.Collect(maps.Keys(served.Paths)))
	}
}

// answerSchemas has the description's schema of each route's answers, by pattern and
// then "200" or "default". Here a field that is not described is refused.
var answerSchemas = sync.OnceValues(func() (*http.ServeMux, map[string]*jsonschema.Schema) {
	text := bytes.ReplaceAll(must(json.Marshal(describe(Routes()))), []byte(`"properties":{`), []byte(`"additionalProperties":false,"properties":{`))
	compiler, mux, all := jsonschema.NewCompiler(), http.NewServeMux(), map[string]*jsonschema.Schema{}
	if err := compiler.AddResource("urn:ferry", must(jsonschema.UnmarshalJSON(bytes.NewReader(text)))); err != nil {
		panic(err)
	}
	for _, route := range Routes() {
		mux.Handle(route.pattern(), mux)
		for _, status := range []string{"200", "default"} {
			if route.media == "" || status != "200" {
				at := "urn:ferry#/paths/" + url.PathEscape(strings.ReplaceAll(route.Path, "/", "~1")) + "/" + strings.ToLower(route.Method)
				all[route.pattern()+status] = compiler.MustCompile(at + "/responses/" + status + "/content/application~1json/schema")
			}
		}
	}
	return mux, all
})

// holdToDescription checks every answer that any test of this package gets.
func (r *rig) holdToDescription(request *http.Request, a answer) {
	r.t.Helper()
	mux, schemas := answerSchemas()
	_, pattern := mux.Handler(request)
	schema := schemas[pattern+"200"]
	if a.status != http.StatusOK {
		schema = schemas[pattern+"default"]
	}
	if value, err := jsonschema.UnmarshalJSON(strings.NewReader(a.text)); err == nil && schema != nil {
		if err := schema.Validate(value); err != nil {
			r.t.Errorf("%s does not answer as it is described: %v", pattern, err)
		}
	}
}
