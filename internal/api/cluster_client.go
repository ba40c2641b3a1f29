package api

import (
	"context"
	"encoding/json"
	"net/http"
)

// Cluster describes the cluster that the instance is a member of.
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	return call[Cluster](ctx, c, http.MethodGet, "/v1/cluster", nil)
}

// Migrate moves work, and waits until the member holds it or the instance gives up.
func (c *Client) Migrate(ctx context.Context, m Migration) (Work, error) {
	body, _ := json.Marshal(m) // text always encodes
	return callPatiently[Work](ctx, c, http.MethodPost, "/v1/cluster/migrate", body)
}

// Forget removes a member that is gone for good.
func (c *Client) Forget(ctx context.Context, member string) (Cluster, error) {
	return callPatiently[Cluster](ctx, c, http.MethodDelete, string(Path("/v1/cluster/members").join(member)), nil)
}
