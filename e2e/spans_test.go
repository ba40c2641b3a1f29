//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/ferry/ferry/internal/testing/testnet"
)

const (
	unsampledParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00"
	sampledParent   = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	collectorToken  = "collector-secret"
	inToOut         = "bridges: {orders: {source: 'queue:in', target: 'queue:out'}}"
)

// collector is a stand-in for an OpenTelemetry collector: it decodes OTLP over HTTP, and keeps the spans.
type collector struct {
	mu    sync.Mutex
	spans []collected
}

type collected struct {
	*tracepb.Span
	service string
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request tracepb.TracesData // it has the fields of an ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if err != nil || proto.Unmarshal(body, &request) != nil || r.URL.Path != "/v1/traces" || r.Header.Get("Authorization") != collectorToken {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				c.spans = append(c.spans, collected{span, attributesOf(resource.Resource.Attributes)["service.name"]})
			}
		}
	}
}

func attributesOf(all []*commonpb.KeyValue) map[string]string {
	texts := map[string]string{}
	for _, a := range all {
		if texts[a.Key] = a.Value.GetStringValue(); texts[a.Key] == "" {
			texts[a.Key] = fmt.Sprint(a.Value.GetIntValue())
		}
	}
	return texts
}

// expect takes each span as "service, name, way, reason, status", in sorted order. All are children of sampledParent.
func (c *collector) expect(t *testing.T, want ...string) []collected {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	var got []string
	for _, s := range c.spans {
		a := attributesOf(s.Attributes)
		got = append(got, strings.Join([]string{s.service, s.Name, a["ferry.way"], a["ferry.reason"], s.Status.GetCode().String()}, ", "))
		if parent := fmt.Sprintf("00-%x-%x-01", s.TraceId, s.ParentSpanId); parent != sampledParent {
			t.Errorf("the parent of %s is %s", s.Name, parent)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("the spans differ:\n%s", cmp.Diff(want, got))
	}
	return slices.Clone(c.spans)
}

// traceTo has the next start send spans to this handler. Unless env says otherwise, only a stop sends them.
func (f *ferry) traceTo(handler http.Handler, env ...string) {
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(f.t)))
	must(f.t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	f.t.Cleanup(server.Close)
	f.env = append([]string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, "OTEL_EXPORTER_OTLP_HEADERS=Authorization=" + collectorToken, "OTEL_BSP_SCHEDULE_DELAY=3600000",
	}, env...)
}

func (f *ferry) sendTraced(queue string, bodies ...string) {
	f.plainQueue(queue).publishWith(bodies, map[string]string{"traceparent": sampledParent})
}

func TestASpanCoversTheTimeInABridgeAndLeavesTheMessageAlone(t *testing.T) {
	t.Parallel()
	f, c := newFerry(t, inToOut, "log: {level: debug}"), &collector{}
	f.traceTo(c)
	f.start()
	app, before := applicationAt(t, f.address), time.Now().Truncate(time.Millisecond)
	_, err := app.post("/v1/queues/in/messages", fmt.Sprintf(`[{"body": "plain"}, {"body": "unsampled", "properties": {"traceparent": %q}},
		{"id": "m1", "correlation_id": "c1", "body": "pears", "properties": {"Traceparent": %q}}]`, unsampledParent, sampledParent))
	must(t, err)
	f.awaitSettled(3)
	if arrived := f.mustGet("/v1/queues/out/messages"); strings.Count(arrived, sampledParent) != 1 || strings.Count(arrived, sampledParent[:35]) != 2 {
		t.Errorf("the target has %s", arrived)
	}
	f.stop()
	span := c.expect(t, "ferry, forward orders, forwarded, , STATUS_CODE_UNSET")[0]
	if times := []uint64{uint64(before.UnixNano()), span.StartTimeUnixNano, span.EndTimeUnixNano, uint64(time.Now().UnixNano())}; !slices.IsSorted(times) {
		t.Errorf("the send, the span's start and end, and now are %d", times)
	}
	if diff := cmp.Diff(map[string]string{
		"ferry.bridge": "orders", "ferry.way": "forwarded", "messaging.system.name": "ferry", "messaging.destination.name": "in",
		"messaging.operation.name": "forward", "messaging.operation.type": "process",
		"messaging.message.id": "m1", "messaging.message.conversation_id": "c1", "messaging.message.body.size": "5",
	}, attributesOf(span.Attributes)); diff != "" {
		t.Error(diff)
	}
	if strings.Contains(f.log.String(), collectorToken) {
		t.Error("the log has the collector's token")
	}
}

func TestRoutesAndDeadLettersHaveSpans(t *testing.T) {
	t.Parallel()
	f, c := newFerry(t, `bridges: {orders: {source: 'queue:in', routes: {big: {selector: "json.total > 9", target: 'queue:out'}}}}`), &collector{}
	f.traceTo(c, "OTEL_SERVICE_NAME=shop")
	f.start()
	f.sendTraced("in", `{"total":10}`, `{"total":1}`)
	f.awaitRoute("big", 1)
	f.awaitSettled(2)
	f.stop()
	c.expect(t,
		"shop, forward orders, dead-lettered, unmatched, STATUS_CODE_ERROR",
		"shop, forward orders, forwarded, , STATUS_CODE_UNSET",
		"shop, forward orders~big, forwarded, , STATUS_CODE_UNSET")
}

func TestAnImportedDestinationHasSpans(t *testing.T) {
	t.Parallel()
	far, link, target := startFarSide(t)
	link.Up()
	f, c := newFerry(t, fmt.Sprintf("saf: {hq: {target: %q}}", target)), &collector{}
	f.traceTo(c)
	f.start()
	f.sendTraced("hq", "pears")
	far.expect("events", "pears")
	f.stop()
	c.expect(t, "ferry, forward saf.hq, forwarded, , STATUS_CODE_UNSET")
}

func TestABridgeWithoutAFileSendsItsSpansBeforeItExits(t *testing.T) {
	t.Parallel()
	f, c, source, target := newFerry(t), &collector{}, limits.open(t), limits.open(t)
	source.publishWith([]string{"wanted"}, map[string]string{"traceparent": sampledParent, "region": "eu"})
	source.publishWith([]string{"other"}, map[string]string{"traceparent": sampledParent})
	f.traceTo(c)
	said := f.command(0, "run", "--from", source.url(), "--to", target.url(), "--selector", "region = 'eu'", "--until-empty")
	target.expect([]string{"wanted"})
	name := regexp.MustCompile(`run-\w+`).FindString(said)
	c.expect(t, "ferry, forward "+name+", filtered, , STATUS_CODE_UNSET", "ferry, forward "+name+", forwarded, , STATUS_CODE_UNSET")
}

func TestACollectorThatNeverAnswersHoldsUpNeitherMessagesNorAStop(t *testing.T) {
	t.Parallel()
	f, asked, ended := newFerry(t, inToOut, "shutdown: {timeout: 1h}"), make(chan struct{}), t.Context().Done()
	noteAsked := sync.OnceFunc(func() { close(asked) })
	// No timeout but the flush's own could end the stop within the test's patience.
	f.traceTo(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { noteAsked(); <-ended }),
		"OTEL_BSP_MAX_QUEUE_SIZE=4", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1", "OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_EXPORTER_OTLP_TIMEOUT=3600000")
	f.start()
	f.sendTraced("in", "first")
	awaitClosed(t, "an export", asked)
	f.sendTraced("in", numbered(0, 100, small)...)
	f.awaitSettled(101)
	f.stop()
	if !strings.Contains(f.log.String(), "did not take the last spans") {
		t.Error("the log does not tell of the lost spans")
	}
}

func TestACollectorsRefusalsAreNotEachLoggedAndShowNoToken(t *testing.T) {
	t.Parallel()
	var refusals atomic.Int32
	f := newFerry(t, inToOut)
	f.traceTo(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refusals.Add(1)
		http.Error(w, "unknown token "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}), "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1")
	f.start()
	f.sendTraced("in", numbered(0, 20, small)...)
	await(t, "20 refusals", func() bool { return refusals.Load() == 20 })
	f.stop()
	if log := f.log.String(); strings.Count(log, "401 Unauthorized") != 1 || strings.Contains(log, collectorToken) {
		t.Error("want one line with the status, and no token")
	}
}

func TestTracingCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	for _, off := range []string{"OTEL_SDK_DISABLED=TRUE", "OTEL_TRACES_EXPORTER=none"} {
		f, c := newFerry(t, inToOut), &collector{}
		f.traceTo(c, off, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
		f.start()
		f.sendTraced("in", "pears")
		f.awaitSettled(1)
		f.stop()
		c.expect(t)
	}
}

func TestATracingSettingThatCannotWorkIsRefusedWithItsFix(t *testing.T) {
	t.Parallel()
	unused := testnet.Address(testnet.Ports(t))
	for setting, fix := range map[string]string{
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                                               "set it to http/protobuf",
		"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=grpc":                                        "set it to http/protobuf",
		"OTEL_TRACES_EXPORTER=zipkin":                                                    "set it to otlp",
		"OTEL_RESOURCE_ATTRIBUTES=shop":                                                  "key=value",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + unused:                                   "begin it with http://",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://ops:" + collectorToken + "@" + unused: "OTEL_EXPORTER_OTLP_HEADERS",
	} {
		f := newFerry(t)
		f.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + unused, setting}
		name, _, _ := strings.Cut(setting, "=")
		if said := f.command(1, "run"); !hasAll(said, name, fix) || strings.Contains(said, collectorToken) {
			t.Errorf("with %s it says: %s", setting, said)
		}
	}
}
