package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/bridge"
)

const (
	requestTimeout = 30 * time.Second
	// maxAnswer holds a page that ends in the largest message of any broker.
	maxAnswer = 1 << 30
)

// Client talks to one instance.
type Client struct {
	base string
	http http.Client
}

// NewClient checks an instance's URL, and does not connect.
func NewClient(server string) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(server))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || strings.ContainsAny(server, "@#") {
		return nil, errors.New("not an instance's URL; write it like http://127.0.0.1:7380, with no login")
	}
	return &Client{base: strings.TrimRight(u.String(), "/"), http: http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Bridges describes every bridge.
func (c *Client) Bridges(ctx context.Context) (Bridges, error) {
	return call[Bridges](ctx, c, http.MethodGet, "/v1/bridges", nil)
}

// Bridge describes one bridge.
func (c *Client) Bridge(ctx context.Context, name string) (bridge.Status, error) {
	return call[bridge.Status](ctx, c, http.MethodGet, bridgePath(name), nil)
}

// Doubt says what a bridge has in doubt.
func (c *Client) Doubt(ctx context.Context, name string) (Doubt, error) {
	return call[Doubt](ctx, c, http.MethodGet, bridgePath(name)+"/doubt", nil)
}

// Resolve settles what a bridge has in doubt.
func (c *Client) Resolve(ctx context.Context, name string, decision bridge.Decision) (bridge.Status, error) {
	body, _ := json.Marshal(Resolution{Decision: decision}) // text always encodes
	return call[bridge.Status](ctx, c, http.MethodPost, bridgePath(name)+"/resolve", body)
}

// DeadLetters gives one page. An empty origin means every bridge.
func (c *Client) DeadLetters(ctx context.Context, origin, after string, limit int) (DeadLetters, error) {
	query := url.Values{"bridge": {origin}, "after": {after}, "limit": {strconv.Itoa(min(limit, MaxPage))}}
	return call[DeadLetters](ctx, c, http.MethodGet, "/v1/dead-letters?"+query.Encode(), nil)
}

// bridgePath escapes dots too, or a name of ".." would lead elsewhere.
func bridgePath(name string) string {
	return "/v1/bridges/" + strings.ReplaceAll(url.PathEscape(name), ".", "%2E")
}

func call[T any](ctx context.Context, c *Client, method, path string, body []byte) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return answer, fmt.Errorf(`no Ferry answers at %s (%w); start one with "ferry run", or give its address with --server or FERRY_SERVER`,
			c.base, errors.Unwrap(err))
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode == http.StatusOK {
		if err = decoder.Decode(&answer); err == nil {
			return answer, nil
		}
		return answer, fmt.Errorf("cannot read the answer of %s (%w); is that Ferry's listen.http?", c.base, err)
	}
	var failure Failure
	if decoder.Decode(&failure) != nil || failure.Error == "" {
		return answer, fmt.Errorf("%s answered %s; is that Ferry's listen.http?", c.base, response.Status)
	}
	return answer, errors.New(failure.Error)
}
