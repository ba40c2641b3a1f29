package engine

import (
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/ferry/ferry/adapters/message"
)

const sampledParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

// spansOf has a tracer that would sample anything.
func spansOf(m message.Message, taken time.Time) []sdktrace.ReadOnlySpan {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder), sdktrace.WithSampler(sdktrace.AlwaysSample()))
	l := &lane{engine: &Engine{options: Options{Tracer: provider.Tracer("test")}}}
	l.logDeparture(&m, taken, "forwarded", "")
	return recorder.Ended()
}

func TestOnlyASampledTraceparentMakesASpan(t *testing.T) {
	for _, c := range []struct {
		name  string
		value message.Value
		spans int
	}{
		{"traceparent", message.String(sampledParent), 1},
		{"Traceparent", message.Untyped(sampledParent), 1},
		{"TRACEPARENT", message.Bytes(sampledParent), 1},
		{"traceparent", message.String(strings.TrimSuffix(sampledParent, "1") + "0"), 0},
		{"traceparent", message.String(sampledParent[:20]), 0},
		{"traceparent", message.Int32(1), 0},
		{"traceparent", nil, 0},
		{"other", message.String(sampledParent), 0},
	} {
		if got := spansOf(message.Message{Properties: message.Map{{Name: c.name, Value: c.value}}}, time.Time{}); len(got) != c.spans {
			t.Errorf("%s: %v makes %d spans, want %d", c.name, c.value, len(got), c.spans)
		}
	}
}

func TestASpanBeginsAtTheTakeAndCanBeExportedWhateverItsId(t *testing.T) {
	taken := time.Unix(1_000_000, 0)
	span := spansOf(message.Message{ID: "\xff" + strings.Repeat("x", maxLoggedText), Properties: message.Map{
		{Name: "traceparent", Value: message.String(sampledParent)}, {Name: "Tracestate", Value: message.Bytes("shop=1")},
	}}, taken)[0]
	if !span.StartTime().Equal(taken) || span.SpanContext().TraceState().String() != "shop=1" {
		t.Errorf("it begins at %s, with the state %q", span.StartTime(), span.SpanContext().TraceState())
	}
	attributes := attribute.NewSet(span.Attributes()...)
	if id, _ := attributes.Value("messaging.message.id"); id.AsString() != "\uFFFD"+strings.Repeat("x", maxLoggedText-1) {
		t.Errorf("the id is %q", id.AsString())
	}
}

func TestADepartureAllocatesNothingWithoutATracer(t *testing.T) {
	l := &lane{engine: &Engine{}}
	m := &message.Message{Properties: message.Map{{Name: "traceparent", Value: message.Bytes(sampledParent)}}}
	if n := testing.AllocsPerRun(100, func() { l.logDeparture(m, time.Time{}, "forwarded", "") }); n != 0 {
		t.Errorf("it allocates %v times", n)
	}
}
