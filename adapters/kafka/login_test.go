package kafka

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
)

var byPassword = adapters.Login{User: kafkapeer.User, Password: adapters.SecretText(kafkapeer.Password)}

func byOAuth(tokenURL string) adapters.Login {
	return adapters.Login{OAuth: adapters.OAuth{
		TokenURL: tokenURL, ClientID: kafkapeer.User, ClientSecret: adapters.SecretText(kafkapeer.Password), Scopes: "read write",
	}}
}

// newServer is not yet started.
func newServer(t *testing.T, handler http.Handler) *httptest.Server {
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
	must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: patience}}
	t.Cleanup(server.Close)
	return server
}

func serve(t *testing.T, handler http.Handler) (url string) {
	server := newServer(t, handler)
	server.Start()
	return server.URL
}

func hides(t *testing.T, text, secret string) {
	t.Helper()
	if strings.Contains(text, secret) {
		t.Fatalf("%q shows in: %s", secret, text)
	}
}

// The password has a "²", which Kafka takes as it is.
func TestEachSASLMechanismLogsInAndShowsNoPassword(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			peer := kafkapeer.Best(t, kafkapeer.Options{SASL: name})
			topic := peer.NewTopic(t, 1)
			roundTrip(t, topic, byPassword, adapters.TLS{})
			for _, wrong := range []string{"hunter2", "hunter2\a"} {
				text := openError(t, topic.URL(), adapters.Login{User: kafkapeer.User, Password: adapters.SecretText(wrong)}, adapters.TLS{})
				mentions(t, text, "the user and the password")
				hides(t, text, "hunter2")
			}
			mentions(t, openError(t, "kafka://"+peer.Addresses[0]+"?"+topic.Query(), adapters.Login{}, adapters.TLS{}), "sasl")
		})
	}
}

func TestALoginOnAPortWithoutSASLNamesTheFix(t *testing.T) {
	topic := apache(t, kafkapeer.Options{}).NewTopic(t, 1)
	mentions(t, openError(t, topic.URL()+"&sasl=plain", byPassword, adapters.TLS{}), "a mechanism that the broker offers")
}

// outlast sends and takes on one connect each, for longer than a session lasts.
func outlast(t *testing.T, topic *kafkapeer.Topic, login adapters.Login, session time.Duration, meanwhile func()) {
	t.Helper()
	s, k := newSender(t, topic.URL()), newTaker(t, topic.URL())
	s.link.Endpoint.Login, k.link.Endpoint.Login = login, login
	s.connect()
	k.connect()
	for n, began := 0, time.Now(); time.Since(began) < session*5/4; n++ {
		meanwhile()
		s.send(messagesOf(numbered(n, 1))...)
		k.expect(numbered(n, 1)...)
		time.Sleep(100 * time.Millisecond) // spares the machine
	}
}

func TestASessionThatEndsIsRenewed(t *testing.T) {
	topic := apache(t, kafkapeer.Options{SASL: "SCRAM-SHA-256", BriefSessions: true}).NewTopic(t, 1)
	outlast(t, topic, byPassword, kafkapeer.BriefSession, func() {})
}

const tokenLife = 2 * kafkapeer.BriefSession

func TestOAuthTokensAreRenewedWithTheSession(t *testing.T) {
	peer := apache(t, kafkapeer.Options{SASL: "OAUTHBEARER", BriefSessions: true})
	issuer := &kafkapeer.Issuer{Peer: peer, Life: tokenLife}
	outlast(t, peer.NewTopic(t, 1), byOAuth(serve(t, issuer)), tokenLife, func() {})
	if issued := issuer.Issued.Load(); issued < 4 {
		t.Errorf("two ends got %d tokens", issued)
	}
}

func TestATokenFileIsReadForEachSession(t *testing.T) {
	peer := apache(t, kafkapeer.Options{SASL: "OAUTHBEARER", BriefSessions: true})
	topic, path := peer.NewTopic(t, 1), filepath.Join(t.TempDir(), "token")
	renew := func() {
		must(t, os.WriteFile(path+".new", []byte(peer.Token(kafkapeer.User, tokenLife)+"\r\n"), 0o600))
		must(t, os.Rename(path+".new", path))
	}
	renew()
	outlast(t, topic, adapters.Login{Token: adapters.SecretFile(path)}, tokenLife, renew)
}

func TestOneTokenServesAllOfAnEndsConnections(t *testing.T) {
	peer := apache(t, kafkapeer.Options{SASL: "OAUTHBEARER"})
	issuer := &kafkapeer.Issuer{Peer: peer, Life: time.Hour}
	roundTrip(t, peer.NewTopic(t, 3), byOAuth(serve(t, issuer)), adapters.TLS{})
	equal(t, "tokens for two ends", 2, issuer.Issued.Load())
}

func TestARefusedOAuthLoginNamesTheFixAndShowsNoSecret(t *testing.T) {
	peer := apache(t, kafkapeer.Options{SASL: "OAUTHBEARER"})
	url := peer.NewTopic(t, 1).URL()
	for _, token := range []string{"hunter2", "hunter2\x01x", "Bearer hunter2", peer.Token(kafkapeer.User, -time.Hour)} {
		text := openError(t, url, adapters.Login{Token: adapters.SecretText(token)}, adapters.TLS{})
		mentions(t, text, "token")
		hides(t, text, token[len(token)-7:])
	}

	var followed atomic.Bool
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	for words, tokenURL := range map[string]string{
		"401 (invalid_client); check oauth.client_id": serve(t, &kafkapeer.Issuer{Peer: peer}),
		"307":                serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect)),
		"connection refused": "http://" + testnet.Address(testnet.Ports(t)),
		"holds no token": serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprint(w, "<html>hunter2")
		})),
	} {
		login := byOAuth(tokenURL + "/token?key=hunter2")
		login.OAuth.ClientSecret = adapters.SecretText("hunter2")
		text := openError(t, url, login, adapters.TLS{})
		mentions(t, text, strings.TrimPrefix(tokenURL, "http://"), words)
		hides(t, text, "hunter2")
	}
	equal(t, "the secret followed a redirect", false, followed.Load())
}

func TestTheTokenServerIsVerifiedByTheEndpointsAuthority(t *testing.T) {
	t.Parallel()
	server := newServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"access_token":"granted"}`)
	}))
	server.StartTLS()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	for files, words := range map[adapters.TLS]string{{}: "certificate", {CA: ca}: "granted"} {
		grant, err := newGrant(byOAuth(server.URL).OAuth, files)
		must(t, err)
		token, err := grant.token(t.Context())
		mentions(t, fmt.Sprint(token, err), words)
	}
}

func TestMistakesInALoginNameTheFix(t *testing.T) {
	const bearer = "kafka://h?topic=t&sasl=oauthbearer"
	token, both, nameless := adapters.Login{Token: adapters.SecretText("t")}, byOAuth("https://id.example"), byOAuth("https://id.example")
	both.Token, nameless.OAuth.ClientID = token.Token, ""
	for _, c := range []struct {
		url   string
		login adapters.Login
		words string
	}{
		{bearer, adapters.Login{}, "token_file or oauth"},
		{bearer, both, "token_file or oauth"},
		{bearer, byPassword, "remove the user"},
		{bearer, nameless, "client_id"},
		{bearer, byOAuth("http://id.example/token"), "use https"},
		{bearer, byOAuth("http://127.0.0.1.example/token"), "use https"},
		{bearer, byOAuth("https://me:hunter2@id.example"), "client_secret_file"},
		{bearer, byOAuth("id.example/%hunter2"), "https://"},
		{bearer, byOAuth("http://localhost:8080/token"), "<nil>"},
		{bearer, byOAuth("http://[::1]/token"), "<nil>"},
		{"kafka://h?topic=t", token, "sasl=oauthbearer"},
		{"kafka://h?topic=t&sasl=plain", byOAuth("https://id.example"), "sasl=oauthbearer"},
		{"kafka://h?topic=t", adapters.Login{Credentials: token.Token}, "credentials file"},
	} {
		e := endpoint(t, c.url)
		e.Login = c.login
		_, err := New(Options{}).DescribeSource(adapters.Link{Endpoint: e})
		mentions(t, fmt.Sprint(err), c.words)
		hides(t, fmt.Sprint(err), "hunter2")
	}
}
