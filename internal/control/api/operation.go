package api

import (
	"context"
	"maps"

	"github.com/ferry/ferry/internal/base/effect"
)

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
