package nats

import (
	"context"
	"strings"

	"github.com/ferry/ferry/adapters"
)

// OpenCatalog implements adapters.Lister.
func (a adapter) OpenCatalog(ctx context.Context, link adapters.Link) (adapters.Catalog, error) {
	p, err := parsePlace(link.Endpoint)
	if err != nil {
		return nil, err
	}
	c, err := a.connect(ctx, link, p)
	return catalog{c}, err
}

type catalog struct{ *conn }

// Names leaves out the streams behind key-value buckets, object stores and MQTT.
func (c catalog) Names(ctx context.Context) (names []string, _ error) {
	defer c.guard(ctx)()
	all := c.js.StreamNames(ctx)
	for name := range all.Name() {
		if kind, _, has := strings.Cut(name, "_"); !has || kind != "KV" && kind != "OBJ" && kind != "$MQTT" {
			names = append(names, name)
		}
	}
	return names, all.Err()
}
