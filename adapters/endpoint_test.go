package adapters_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
)

func parse(t rapid.TB, text string) adapters.Endpoint {
	t.Helper()
	e, err := adapters.ParseEndpoint(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return e
}

func wantError(t rapid.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("want an error with %q, got: %v", word, err)
		}
	}
}

var sameSecret = cmp.Transformer("reveal", func(s adapters.Secret) string { return fmt.Sprint(s.Reveal()) })

func TestAURLIsReadAsPeopleTypeIt(t *testing.T) {
	got := parse(t, " AMQP://ann:a%2Fb:c@d@Mq1:5672/%2F?Queue=a+b%26c&&key=orders.#&create\r\n")
	want := adapters.Endpoint{
		Scheme: "amqp", Hosts: []string{"Mq1:5672"}, Path: "/",
		Params: map[string]string{"queue": "a+b&c", "key": "orders.#", "create": ""},
		Login:  adapters.Login{User: "ann", Password: adapters.SecretText("a/b:c@d")},
	}
	if diff := cmp.Diff(want, got, sameSecret); diff != "" {
		t.Error(diff)
	}
}

func TestWebLogicHostListsExpand(t *testing.T) {
	for list, want := range map[string]string{
		"a":                         "a",
		"a,b":                       "a b",
		"a, b:1":                    "a:1 b:1",
		"a:1,b":                     "a:1 b",
		"a:1-3":                     "a:1 a:2 a:3",
		"a,b:7001-7002+7005,c:7001": "a:7001 b:7001 a:7002 b:7002 a:7005 b:7005 c:7001",
		"[::1],127.0.0.1:65535":     "[::1]:65535 127.0.0.1:65535",
	} {
		if got := parse(t, "t3://"+list).Hosts; !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s gives %q, want %s", list, got, want)
		}
	}
	if n := len(parse(t, "t3://a:1-256").Hosts); n != 256 {
		t.Errorf("the longest list gives %d hosts", n)
	}
}

func TestABadURLIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                     "not a URL",
		"host:5672":                            "not a URL",
		"1x://host":                            "not a URL",
		"amqp://":                              "malformed",
		"amqp://a,,b":                          "malformed",
		"amqp://a:":                            "malformed",
		"amqp://a:0":                           "malformed",
		"amqp://a:65536":                       "malformed",
		"amqp://a:2-1":                         "malformed",
		"amqp://a:1+":                          "malformed",
		"amqp://::1":                           "malformed",
		"amqp://a:1-257":                       "more than 256",
		"amqp://a?q=1&Q=2":                     `"q" twice`,
		"amqp://a?q=50%":                       "%25",
		"amqp://a?q=x@y":                       "%40",
		"amqp://" + strings.Repeat("a", 1<<14): "longer than",
	} {
		_, err := adapters.ParseEndpoint(text)
		wantError(t, err, cause)
	}
}

func TestAnEndpointSurvivesItsOwnString(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a @/?&=+%#*>:2"))))
	rapid.Check(t, func(t *rapid.T) {
		want := adapters.Endpoint{
			Scheme: rapid.StringMatching(`[a-z][a-z0-9+]{0,5}`).Draw(t, "scheme"),
			Hosts:  parse(t, "x://"+rapid.StringMatching(`([a-c](:[1-4](-[5-7])?(\+9)?)?,){0,3}(mq|\[::1\])(:80)?`).Draw(t, "hosts")).Hosts,
			Path:   text.Draw(t, "path"),
			Params: rapid.MapOf(rapid.Map(text, strings.ToLower), text).Draw(t, "params"),
		}
		if diff := cmp.Diff(want, parse(t, want.String()), sameSecret); diff != "" {
			t.Fatalf("through %s:\n%s", want, diff)
		}
	})
}

func TestAnyTextGivesAnErrorOrAnEndpointWithHosts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "x://" + rapid.StringOf(rapid.RuneFrom([]rune("ab12 @/?&=+%-,:[]"))).Draw(t, "text")
		if e, err := adapters.ParseEndpoint(text); err == nil && len(parse(t, e.String()).Hosts) == 0 {
			t.Fatal("no hosts")
		}
	})
}

const password = `p#a: $x"@/%`

func wantHidden(t rapid.TB, shown string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(shown, secret) || strings.Contains(strings.ToLower(shown), fmt.Sprintf("%x", secret)) {
			t.Errorf("%q shows in %s", secret, shown)
		}
	}
}

func TestThePasswordShowsInNoFormat(t *testing.T) {
	escaped := url.PathEscape(password)
	e := parse(t, "amqp://ann:"+escaped+"@mq?queue=q")
	if got, err := e.Login.Password.Reveal(); got != password || err != nil {
		t.Fatalf("the password is %q, %v", got, err)
	}
	e.Login.Token, e.Login.Credentials = e.Login.Password, e.Login.Password
	for _, holder := range []any{e, &e, e.Login, e.Login.Password, struct{ hidden adapters.Endpoint }{e}} {
		for _, verb := range strings.Fields("%v %+v %#v %s %q %x %X %d %p") {
			wantHidden(t, fmt.Sprintf(verb, holder), "p#a", "$x", escaped)
		}
		asJSON, err := json.Marshal(holder)
		wantHidden(t, fmt.Sprint(string(asJSON), err), "p#a", "$x", escaped)
	}
}

func TestThePasswordShowsInNoError(t *testing.T) {
	for _, written := range []string{password, url.PathEscape(password)} {
		for _, pattern := range []string{"amqp://ann:%s@mq:0", "amqp://ann:%s", "ann:%s@mq", "amqp:/ann:%s@mq", "amqp://ann:%s@mq?a&a"} {
			_, err := adapters.ParseEndpoint(fmt.Sprintf(pattern, written))
			if err == nil {
				t.Fatalf("%s was accepted", pattern)
			}
			wantHidden(t, err.Error(), "p#a", "$x", "p%23a")
		}
	}
}

func TestNoPartOfAnUnescapedPasswordShows(t *testing.T) {
	parts := rapid.SliceOf(rapid.SampledFrom([]string{"zzz", "1", ":", "@", "/", "?", "&", "=", "#", "%", ",", " "}))
	rapid.Check(t, func(t *rapid.T) {
		e, err := adapters.ParseEndpoint("amqp://ann:" + strings.Join(parts.Draw(t, "password"), "") + "@mq?queue=q")
		wantHidden(t, fmt.Sprint(e, err), "zzz")
	})
}

func TestEveryUnknownParameterIsNamedWithAFix(t *testing.T) {
	e := parse(t, "amqp://mq?qeue=a&zone=b&create=true")
	wantError(t, e.Allow("queue", "create"), `"qeue"; did you mean "queue"?`, `"zone"; use one of queue, create`)
	if err := e.Allow("qeue", "zone", "create"); err != nil {
		t.Error(err)
	}
}

func TestAFlagIsTrueOrFalseInAnyCase(t *testing.T) {
	e := parse(t, "amqp://mq?on=TRUE&off=False&odd=yes")
	for name, want := range map[string]bool{"on": true, "off": false, "missing": false} {
		if got, err := e.Flag(name); got != want || err != nil {
			t.Errorf("%s is %v, %v", name, got, err)
		}
	}
	_, err := e.Flag("odd")
	wantError(t, err, "odd", "true or false", `"yes"`)
}
