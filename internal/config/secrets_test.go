package config

import (
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAnAwkwardPasswordWorksWhereverItIsPut(t *testing.T) {
	const password = `p#a: $x"@/%`
	t.Setenv("PASSWORD", password)
	t.Setenv("LOGIN", "me:"+password)
	t.Setenv("URL", "amqp://me:p%23a%3A%20$x%22%40%2F%25@a?queue=in")
	t.Setenv("BASE", "amqp://me:p%23a%3A%20$x%22%40%2F%25@a")
	t.Setenv("HOST", "a")
	for _, source := range []string{
		"\n      url: amqp://a?queue=in\n      user: me\n      password: ${PASSWORD}",
		"amqp://me:${PASSWORD}@a?queue=in",
		"${SCHEME:-amqp}://${FERRY_TEST_USER:-me}:${PASSWORD}@${HOST}?queue=in",
		"amqp://${LOGIN}@a?queue=in",
		`{url: "amqp://me:${PASSWORD}@a", queue: in}`,
		"${URL}",
		"${BASE}?queue=${FERRY_TEST_QUEUE:-in}",
	} {
		got := load(t, "bridges:\n  b:\n    target: amqp://b\n    source: "+source).Bridges[0].Source
		same(t, []string{got.String(), got.Login.User, reveal(t, got.Login.Password)}, []string{"amqp://a?queue=in", "me", password})
	}
}

const secret = "Zq7hunter"

func TestNoMistakeQuotesASecret(t *testing.T) {
	t.Setenv("PASSWORD", secret)
	const url = "amqp://me:" + secret + "@a"
	for _, text := range []string{
		url,
		url + ": 1",
		"password: " + secret,
		"password:" + secret + ": 1",
		"include: " + url,
		"name: " + url,
		"users: {a: " + secret + "}",
		"users: {a: {token:" + secret + "}}",
		"users: {a: {token: a," + secret + "}}",
		"users: {a: {token_file: " + secret + "}}",
		"users: {a: {token: " + secret + "}, b: {token: " + secret + "}}",
		"users:\n  token: " + secret,
		"workers: ${PASSWORD}",
		"listen: {http: '" + url + "'}",
		"log:\n  level: info\n    password:" + secret,
		"providers:\n  " + url + ":\n    user: a",
		"providers:\n  password: " + secret,
		"providers: {p: {url: 'amqp://a', password:" + secret + "}}",
		"providers: {p: {url: 'amqp://a', password " + secret + "}}",
		"providers: {p: {url: 'amqp://a', password: a," + secret + "}}",
		"providers: {p: {url: 'amqp://a', password: {" + secret + ", " + secret + "}}}",
		"providers: {p: {url: 'amqp://a', password: *" + secret + "}}",
		"providers: {p: {url: 'amqp://a', password: !" + secret + " }}",
		"providers: {p: {url: 'amqp://a', password: '${" + secret + "'}}",
		"providers: {p: {url: 'amqp://a', password_file: " + secret + "}}",
		"providers: {p: {url: 'amqp://a', token_file: '${PASSWORD}'}}",
		"providers: {p: 'amqp://me:" + secret + "'}",
		"providers: {p: 'amqp://me:" + secret + "/?#@a'}",
		"endpoints: {e: {provider: '" + url + "'}}",
		"endpoints: {e: {url: amqp://me:a," + secret + "@a}}",
		"bridges: {b: {source: 'me:" + secret + "@a', target: '${PASSWORD}', qos: '" + url + "'}}",
		"bridges: {b: {source: ['" + url + "'], target: {url: 'amqp://a', create: '" + url + "'}}}",
		"bridges: {b: {source: {url: 'amqp://a', password: '${PASSWORD}', create: '${PASSWORD}'}}}",
		"bridges:\n  b:\n    source:\n      url: amqp://a\n      create: true\n        password:" + secret,
		"bridges:\n  b:\n    source: amqp://a?create=true\n      password:" + secret,
	} {
		if got := strings.Join(files{"ferry.yaml": text}.mistakes(t), "\n"); strings.Contains(got, secret) {
			t.Errorf("%q gives\n%s", text, got)
		}
	}
}

func TestNoSlipOfTheHandPanicsOrShowsASecret(t *testing.T) {
	clean := strings.Split(`providers:
  p:
    url: amqp://me:`+secret+`@a,b:5672/v
    user: me
    password: `+secret+`
    tls: true
endpoints:
  e: {provider: p, token: `+secret+`, queue: in}
bridges:
  b:
    max_idle: 5s
    source: amqp://me:`+secret+`@a?create=true
    target:
      provider: p
      create: true
      password: `+secret+`
    qos: exactly-once`, "\n")
	files{}.write(t)
	rapid.Check(t, func(t *rapid.T) {
		lines := slices.Clone(clean)
		line := rapid.IntRange(0, len(lines)-1)
		for range rapid.IntRange(1, 3).Draw(t, "slips") {
			i := line.Draw(t, "line")
			switch rapid.IntRange(0, 3).Draw(t, "kind") {
			case 0:
				lines[i] = strings.Repeat(" ", rapid.IntRange(0, 9).Draw(t, "indent")) + strings.TrimSpace(lines[i])
			case 1:
				j := line.Draw(t, "other")
				lines[i], lines[j] = lines[j], lines[i]
			case 2:
				lines[i] = strings.Replace(lines[i], ": ", rapid.SampledFrom([]string{":", " ", "=", ": '", ": *", ": [", ":\t"}).Draw(t, "colon"), 1)
			case 3:
				lines[i] = ""
			}
		}
		if err := os.WriteFile("ferry.yaml", []byte(strings.Join(lines, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load("ferry.yaml", validate); err != nil && strings.Contains(err.Error(), secret) {
			t.Fatalf("%s\ngives\n%v", strings.Join(lines, "\n"), err)
		}
	})
}
