package instance

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
)

// flushTime is how long a collector may hold up a stop. Spans that it has not taken by then are lost.
const flushTime = time.Second

// tracing sends spans to an OpenTelemetry collector. Its zero value is off.
type tracing struct {
	tracer   trace.Tracer
	provider *sdktrace.TracerProvider
	log      *slog.Logger
}

// startTracing follows the OTEL_ variables, and connects to nothing until there is a span.
func startTracing(ctx context.Context, log *slog.Logger) (tracing, error) {
	if wanted, err := wantsTracing(); !wanted {
		return tracing{}, err
	}
	// The SDK has only global ways to tell of trouble, and would write past Ferry's log.
	otel.SetLogger(logr.FromSlogHandler(log.Handler()))
	sometimes := rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		sometimes.Do(func() { log.Warn("spans may be lost; check the collector and the OTEL_ variables", "error", err) })
	}))
	service, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("ferry")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return tracing{}, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w; write it like key=value,key=value", err)
	}
	exporter, err := newExporter()
	if err != nil {
		return tracing{}, err
	}
	// The batcher drops spans when its queue is full, so no bridge waits for the collector.
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(exporter))
	return tracing{tracer: provider.Tracer("ferry", trace.WithSchemaURL(semconv.SchemaURL)), provider: provider, log: log}, nil
}

// stop sends the spans that are left.
func (t tracing) stop() {
	if t.provider == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		t.log.Warn("the collector did not take the last spans in time", "error", err)
	}
}

// wantsTracing refuses the settings that the SDK would pass over in silence.
func wantsTracing() (bool, error) {
	exporter := strings.ToLower(variable("OTEL_TRACES_EXPORTER"))
	if strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true") || exporter == "none" {
		return false, nil
	}
	if exporter != "" && exporter != "otlp" {
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %q, which Ferry does not have; set it to otlp, or to none for no spans", exporter)
	}
	if _, endpoint := exporterVariable("ENDPOINT"); endpoint == "" {
		return false, nil
	}
	switch name, protocol := exporterVariable("PROTOCOL"); strings.ToLower(protocol) {
	case "", "http/protobuf":
		return true, nil
	default:
		return false, fmt.Errorf("%s is %q, which Ferry does not speak; set it to http/protobuf and use the collector's HTTP port, usually 4318", name, protocol)
	}
}

// exporterVariable prefers the variable for traces to the one for all signals.
func exporterVariable(setting string) (name, value string) {
	if name = "OTEL_EXPORTER_OTLP_TRACES_" + setting; variable(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + setting
	}
	return name, variable(name)
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }
