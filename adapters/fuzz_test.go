package adapters_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/fuzzing"
)

func FuzzEndpoint(f *testing.F) {
	f.Add("amqp://ferry:p%40ss@mq1:5672/sales?queue=orders&create=true")
	f.Add("NATS://[::1]?Subject=a.%3E+b")
	f.Add("queue:orders")
	f.Fuzz(readsBack)
}

func FuzzHosts(f *testing.F) {
	f.Add("a,b:7001-7002+7005, c:7001")
	f.Add("[::1]:1-65535,bücher")
	f.Fuzz(func(t *testing.T, hosts string) { readsBack(t, "amqp://"+hosts) })
}

func readsBack(t *testing.T, url string) {
	var e adapters.Endpoint
	var err error
	if fuzzing.Within(t, 1000*len(url), func() { e, err = adapters.ParseEndpoint(url) }); err != nil {
		return
	}
	if len(e.Hosts) > 256 {
		t.Fatalf("%d hosts", len(e.Hosts))
	}
	written := e.String()
	if len(written) > 16<<10 {
		return // escapes and ranges of ports have taken it past the limit
	}
	again, err := adapters.ParseEndpoint(written)
	if err != nil || again.Scheme != e.Scheme || again.Path != e.Path || !maps.Equal(again.Params, e.Params) ||
		!slices.Equal(again.Hosts, e.Hosts) || again.Login.User != "" {
		t.Fatalf("%q has the hosts %q, and reads back as %q with %q, %v", written, e.Hosts, again, again.Hosts, err)
	}
}
