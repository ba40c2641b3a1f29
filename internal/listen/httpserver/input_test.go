package httpserver

import (
	"strings"
	"testing"
)

// The rig checks that each refusal has the one shape.
func TestEveryRouteRefusesBadAndOversizedInput(t *testing.T) {
	r := start(t)
	r.addStopped()
	refused := func(line string, headers ...string) {
		t.Helper()
		if a := r.do(line, headers...); a.status < 400 || a.status > 499 || len(a.text) > 2000 {
			t.Errorf("%.120s: got %d and %d bytes: %.200s", line, a.status, len(a.text), a.text)
		}
	}
	for _, route := range Routes() {
		if route.Public {
			continue
		}
		line := exampleOf(route)
		for _, query := range []string{"?unknown=1", "?%zz", "?" + strings.Repeat("x", 50_000) + "=1"} {
			refused(line + query)
		}
		for _, body := range []string{"text", "{", "[7]", "null", "\x00\xff", `{"unknown":1}`, "{} {}", strings.Repeat("[", 20_000)} {
			refused(line + " " + body)
		}
		refused(line+" {}", "Content-Encoding: gzip")
		r.hears(413, `{"error":"the body is larger`, r.announce(line, maxBody+1))
		for _, name := range route.Params {
			refused(line + "?" + name + "=1&" + name + "=1")
			if aboutParams[name].kind != "string" {
				refused(line + "?" + name + "=-x")
			}
		}
		if strings.Contains(route.Path, "{") {
			for _, name := range []string{"nothing", "%00%FF%1B", "a%2F..%2Fb", strings.Repeat("n", 20_000)} {
				body := ""
				if route.Body {
					body = " [{}]"
				}
				refused(wildcard.ReplaceAllLiteralString(route.pattern(), name) + body)
			}
		}
	}
	r.holds("a", "")
}
