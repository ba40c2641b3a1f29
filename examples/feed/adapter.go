package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/ferry/ferry/adapters"
)

// feeds is an adapter for a small HTTP service that keeps lists of events:
//
//	GET  /NAME?after=N&max=M  {"events": [...], "total": T}
//	POST /NAME                [...] appends events, all or none
//
// Its URLs are like feed://host:8080/NAME.
type feeds struct{}

func (feeds) DescribeSource(link adapters.Link) (adapters.SourceCaps, error) {
	return sourceCaps(link.Endpoint), validate(link.Endpoint)
}

func (feeds) DescribeTarget(link adapters.Link) (adapters.TargetCaps, error) {
	return targetCaps(link.Endpoint), validate(link.Endpoint)
}

func (feeds) OpenSource(ctx context.Context, link adapters.Link) (adapters.Source, error) {
	c, err := connect(ctx, link)
	if err != nil {
		return nil, err
	}
	return &source{client: c}, nil
}

func (feeds) OpenTarget(ctx context.Context, link adapters.Link) (adapters.Target, error) {
	c, err := connect(ctx, link)
	if err != nil {
		return nil, err
	}
	return &target{client: c}, nil
}

// Forget has nothing to remove: the service keeps nothing for its clients.
func (feeds) Forget(context.Context, adapters.Link) error { return nil }

func validate(e adapters.Endpoint) error {
	if e.Path == "" {
		return errors.New("name the feed, as in feed://host:8080/orders")
	}
	return e.Allow()
}

type client struct {
	link adapters.Link
	http http.Client
	url  url.URL
}

type page struct {
	Events [][]byte `json:"events"`
	Total  int64    `json:"total"`
}

func connect(ctx context.Context, link adapters.Link) (*client, error) {
	c := &client{link: link, http: http.Client{Transport: &http.Transport{}}}
	return c, link.Endpoint.Connect(ctx, 80, func(ctx context.Context, address string) error {
		c.url = url.URL{Scheme: "http", Host: address, Path: "/" + link.Endpoint.Path}
		_, err := c.get(ctx, 0, 0)
		if err != nil {
			_ = c.Close()
		}
		return err
	})
}

func (c *client) get(ctx context.Context, after int64, most int) (p page, err error) {
	err = c.call(ctx, http.MethodGet, fmt.Sprintf("?after=%d&max=%d", after, most), nil, &p)
	return p, err
}

func (c *client) call(ctx context.Context, method, query string, body []byte, answer *page) error {
	request, err := http.NewRequestWithContext(ctx, method, c.url.String()+query, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("feed %s answered %s", c.link.Endpoint.Path, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}

func (c *client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}
