package engine

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/ferry/ferry/adapters/message"
)

const spanOperation = "forward"

// systems has the conventions' name for the broker behind each scheme that is not its own name.
var systems = map[string]string{
	"amqp": "rabbitmq", "amqps": "rabbitmq", "stomp": "activemq", "stomps": "activemq", "amqp10s": "amqp10",
	"ferrys": "ferry", "queue": "ferry", "topic": "ferry", bridgeScheme: "ferry",
}

// traceDeparture makes m's span after the fact, so a wait in the journal holds nothing open and may
// outlast a restart. The span does not go into m, since a repeat must have the same bytes.
func (l *lane) traceDeparture(m *message.Message, taken time.Time, way, reason string) {
	tracer := l.engine.options.Tracer
	if tracer == nil {
		return
	}
	parent := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{
		"traceparent": headerText(m, "traceparent"), "tracestate": headerText(m, "tracestate"),
	})
	if !trace.SpanContextFromContext(parent).IsSampled() {
		return
	}
	now := time.Now()
	// Another member of a cluster may have taken it, by a clock that is ahead.
	if taken.IsZero() || taken.After(now) {
		taken = now
	}
	_, span := tracer.Start(parent, spanOperation+" "+l.config.Name,
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithTimestamp(taken), trace.WithAttributes(l.config.spanAttributes(m, way, reason)...))
	// Whatever has a reason becomes a dead letter, an expired message too.
	if reason != "" {
		span.SetAttributes(semconv.ErrorTypeKey.String(reason))
		span.SetStatus(codes.Error, reason)
	}
	span.End(trace.WithTimestamp(now))
}

// headerText finds a property in any letter case, as HTTP's libraries and brokers change that.
func headerText(m *message.Message, name string) string {
	for _, p := range m.Properties {
		if strings.EqualFold(p.Name, name) {
			return message.Text(p.Value)
		}
	}
	return ""
}

// spanAttributes has no URL and no error's text, since either could hold a secret.
func (c Config) spanAttributes(m *message.Message, way, reason string) []attribute.KeyValue {
	attributes := []attribute.KeyValue{
		semconv.MessagingOperationTypeProcess, semconv.MessagingOperationName(spanOperation), semconv.MessagingMessageBodySize(len(m.Body)),
	}
	add := func(key attribute.Key, text string) {
		if text != "" {
			// One text that is not UTF-8 would fail the export of its whole batch.
			attributes = append(attributes, key.String(strings.ToValidUTF8(fmt.Sprintf("%.*s", maxLoggedText, text), "\uFFFD")))
		}
	}
	add("ferry.bridge", c.Name)
	add("ferry.way", way)
	add("ferry.reason", reason)
	add(semconv.MessagingSystemNameKey, cmp.Or(systems[c.Source.Scheme], c.Source.Scheme))
	add(semconv.MessagingDestinationNameKey, c.sourceName())
	add(semconv.MessagingMessageIDKey, m.ID)
	add(semconv.MessagingMessageConversationIDKey, m.CorrelationID)
	return attributes
}
