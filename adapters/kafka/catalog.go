package kafka

import (
	"context"
	"strings"

	"github.com/segmentio/kafka-go/protocol"

	"github.com/ferry/ferry/adapters"
)

// OpenCatalog implements adapters.Lister.
func (a adapter) OpenCatalog(ctx context.Context, link adapters.Link) (adapters.Catalog, error) {
	p, err := parseSource(link.Endpoint)
	if err != nil {
		return nil, err
	}
	c, err := a.reach(ctx, link, p)
	return catalog{c}, err
}

type catalog struct{ *cluster }

// Names gives the topics that the login may describe.
func (c catalog) Names(ctx context.Context) (names []string, err error) {
	const allTopics = -1
	request := built(protocol.Metadata, func(d *draft) { d.length(allTopics).askNothingElse() })
	err = c.call(ctx, c.layout.Load().guide, request, func(r *reader) error {
		r.int32() // throttle
		r.each(func() {
			r.int32()
			readAddress(r)
			r.string() // rack
		})
		r.string() // cluster
		r.int32()  // controller
		r.each(func() {
			// Those of Kafka and of the tools around it begin so, and only some are marked as internal.
			if t := readTopic(r); !strings.HasPrefix(t.name, "__") {
				names = append(names, t.name)
			}
		})
		return nil
	})
	return names, err
}

func (c catalog) Close() error {
	c.close()
	return nil
}
