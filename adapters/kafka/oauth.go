package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/kafka-go/sasl"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/textfile"
)

// checkOAuth quotes only the URL's host, since the rest could hold a secret.
func checkOAuth(o adapters.OAuth) error {
	if !o.IsSet() {
		return nil
	}
	if o.TokenURL == "" || o.ClientID == "" || !o.ClientSecret.IsSet() {
		return errors.New("oauth needs token_url, client_id and client_secret_file; give all three")
	}
	u, err := url.Parse(o.TokenURL)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return errors.New("oauth.token_url is not a URL; write it like https://login.example.com/token")
	case u.User != nil:
		return errors.New("oauth.token_url has a login in it; give that as client_id and client_secret_file")
	}
	address, _ := netip.ParseAddr(u.Hostname()) // a name gives one that is not loopback
	if u.Scheme == "http" && !address.IsLoopback() && u.Hostname() != "localhost" {
		return fmt.Errorf("oauth.token_url would show the client's secret to the network on its way to %q; use https", u.Host)
	}
	return nil
}

// bearer is the mechanism OAUTHBEARER, of RFC 7628. It gives the token for a new session.
type bearer func(context.Context) (string, error)

func newBearer(e adapters.Endpoint) (bearer, error) {
	if e.Login.Token.IsSet() {
		return func(context.Context) (string, error) { return e.Login.Token.Reveal() }, nil
	}
	g, err := newGrant(e.Login.OAuth, e.TLS)
	return g.token, err
}

func (bearer) Name() string { return "OAUTHBEARER" }

func (b bearer) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	token, err := b(ctx)
	if err == nil && strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		err = errors.New(`the token has a space or a character that no token has; give it alone, without "Bearer"`)
	}
	return b, []byte("n,,\x01auth=Bearer " + token + "\x01\x01"), err
}

// Next reads the broker's answer, which is empty unless it is a complaint.
func (bearer) Next(_ context.Context, complaint []byte) (done bool, reply []byte, err error) {
	if len(complaint) > 0 {
		err = errors.New("the broker refuses the token")
	}
	return true, nil, err
}

// unstatedLife is how long a token is taken to last, if its server does not say.
const unstatedLife = time.Minute

// grant gets tokens by OAuth's client credentials grant. It is safe for concurrent use.
type grant struct {
	config clientcredentials.Config
	client *http.Client
	host   string

	turn    *semaphore.Weighted // guards the rest
	held    string
	renewAt time.Time
}

// newGrant trusts the endpoint's authority beside the system's, since either may vouch for the token's server.
func newGrant(o adapters.OAuth, files adapters.TLS) (*grant, error) {
	secret, secretErr := o.ClientSecret.Reveal()
	roots, rootsErr := x509.SystemCertPool()
	u, urlErr := url.Parse(o.TokenURL)
	if err := errors.Join(secretErr, rootsErr, urlErr); err != nil {
		return nil, fmt.Errorf("oauth: %w", err)
	}
	if files.CA != "" {
		ca, err := textfile.Read(files.CA)
		if err != nil {
			return nil, fmt.Errorf("tls.ca: %w", err)
		}
		roots.AppendCertsFromPEM([]byte(ca))
	}
	return &grant{
		config: clientcredentials.Config{TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: secret, Scopes: strings.Fields(o.Scopes)},
		host:   u.Host, turn: semaphore.NewWeighted(1),
		client: &http.Client{
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			},
			// A redirect would take the secret to an address that nobody has checked.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// token gives one with at least half of its life left, since a session ends with its token.
func (g *grant) token(ctx context.Context) (string, error) {
	if err := g.turn.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer g.turn.Release(1)
	if asked := time.Now(); asked.After(g.renewAt) {
		token, err := g.config.Token(context.WithValue(ctx, oauth2.HTTPClient, g.client))
		if err != nil {
			return "", fmt.Errorf("getting a token from %s: %w", g.host, withoutSecrets(err))
		}
		life := unstatedLife
		if !token.Expiry.IsZero() {
			life = time.Until(token.Expiry)
		}
		g.held, g.renewAt = token.AccessToken, asked.Add(life/2)
	}
	return g.held, nil
}

// refusals are the reasons that RFC 6749 gives a token's server.
var refusals = []string{"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope"}

// withoutSecrets leaves out the URL and the server's own words, which may quote the request.
func withoutSecrets(err error) error {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		var reason string
		if slices.Contains(refusals, refused.ErrorCode) {
			reason = " (" + refused.ErrorCode + ")"
		}
		return fmt.Errorf("it answers %d%s; check oauth.client_id, the secret, the scopes and oauth.token_url", refused.Response.StatusCode, reason)
	}
	if unreached, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%v; check oauth.token_url", unreached.Err) //nolint:errorlint // it must not pass for a fault of the broker's link
	}
	return errors.New("its answer holds no token; check oauth.token_url")
}
