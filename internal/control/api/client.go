package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/queues"
)

const (
	requestTimeout = 30 * time.Second
	// maxAnswer holds a page that ends in the largest message of any broker.
	maxAnswer = 1 << 30
)

// Client talks to one instance.
type Client struct {
	base, host, token string
	http              http.Client
}

// NewClient checks an instance's URL, and does not connect.
func NewClient(server string) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(server))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || strings.ContainsAny(server, "@#") {
		return nil, errors.New("not an instance's URL; write it like http://127.0.0.1:7380, with no login")
	}
	return &Client{base: strings.TrimRight(u.String(), "/"), host: u.Hostname(), http: http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// SetToken has the client log in. An empty token is none.
func (c *Client) SetToken(token string) error {
	if c.token = strings.TrimSpace(token); strings.ContainsFunc(c.token, unicode.IsControl) {
		return errors.New("the token has a line end or another control character; remove it")
	}
	return nil
}

// SetTLS reads the authority to trust and the certificate to show over https.
func (c *Client) SetTLS(files adapters.TLS) error {
	if files == (adapters.TLS{}) {
		return nil
	}
	if !strings.HasPrefix(c.base, "https:") {
		return fmt.Errorf("certificates need https, and the instance's URL is %s", c.base)
	}
	config, err := files.Config(c.host)
	c.http.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config}
	return err
}

// Get asks for what a path has.
func Get[T any](ctx context.Context, c *Client, path Path, params Params) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return call[T](ctx, c, http.MethodGet, params.at(path), nil)
}

// Post asks for an operation. Its time may grow with a backlog, so it waits as long as ctx allows.
func Post[T any](ctx context.Context, c *Client, path Path, params Params) (T, error) {
	return call[T](ctx, c, http.MethodPost, params.at(path), nil)
}

// Delete deletes what a path has, and waits as Post does.
func Delete[T any](ctx context.Context, c *Client, path Path, params Params) (T, error) {
	return call[T](ctx, c, http.MethodDelete, params.at(path), nil)
}

// Send stores messages, all or none. Each is JSON.
func (c *Client) Send(ctx context.Context, to queues.Destination, messages [][]byte) (Sent, error) {
	body := slices.Concat([]byte("["), bytes.Join(messages, []byte(",")), []byte("]"))
	return call[Sent](ctx, c, http.MethodPost, string(DestinationAt(to))+"/messages", body)
}

func call[T any](ctx context.Context, c *Client, method, path string, body []byte) (answer T, err error) {
	content, err := c.open(ctx, method, path, body)
	if err != nil {
		return answer, err
	}
	defer content.Close()
	if err = json.NewDecoder(io.LimitReader(content, maxAnswer)).Decode(&answer); err != nil {
		return answer, fmt.Errorf("cannot read the answer of %s (%w); is that Ferry's listen.http?", c.base, err)
	}
	return answer, nil
}

// Backup writes a backup of the instance's store.
func (c *Client) Backup(ctx context.Context, to io.Writer) error {
	content, err := c.open(ctx, http.MethodGet, "/v1/backup", nil)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := io.Copy(to, content); err != nil {
		return fmt.Errorf("the backup broke off: %w", err)
	}
	return nil
}

// open gives the body of an answer that is a success.
func (c *Client) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return nil, fmt.Errorf("cannot trust %s (%w); name its authority's file with --ca or FERRY_CA", c.base, errors.Unwrap(err))
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return nil, fmt.Errorf("%s refused the connection (%w); if it asks for a certificate, give one with --cert and --key", c.base, alert.Err)
	}
	if err != nil {
		return nil, fmt.Errorf(`no Ferry answers at %s (%w); start one with "ferry run", or give its address with --server or FERRY_SERVER`,
			c.base, errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure Failure
	if json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&failure) != nil || failure.Error == "" {
		return nil, fmt.Errorf("%s answered %s; is that Ferry's listen.http, with https:// if it has TLS?", c.base, response.Status)
	}
	if response.StatusCode == http.StatusUnauthorized {
		failure.Error += " (commands take the token from FERRY_TOKEN)"
	}
	return nil, &Refusal{Status: response.StatusCode, Text: failure.Error, Mistakes: failure.Mistakes}
}

// Refusal is an instance's own answer that a request failed.
type Refusal struct {
	Status   int
	Text     string
	Mistakes []Mistake
}

func (r *Refusal) Error() string { return r.Text }

// Operation is a request that can discard, strand or repeat messages. Its time may grow
// with a backlog, so it waits as long as its context allows.
type Operation struct {
	Method string
	Path   Path
	Params Params
	// Body is JSON, or nil.
	Body []byte
	// Expect, if set, is a dry run's token.
	Expect string
}

// DryRun asks what the operation would do.
func (o Operation) DryRun(ctx context.Context, c *Client) (effect.Effect, error) {
	return call[effect.Effect](ctx, c, o.Method, o.url("true"), o.Body)
}

// Perform carries the operation out.
func Perform[T any](ctx context.Context, c *Client, o Operation) (T, error) {
	return call[T](ctx, c, o.Method, o.url(""), o.Body)
}

func (o Operation) url(dryRun string) string {
	all := Params{"dry_run": dryRun, "expect": o.Expect}
	maps.Copy(all, o.Params)
	return all.at(o.Path)
}
