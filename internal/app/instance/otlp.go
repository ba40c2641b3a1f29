package instance

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ferry/ferry/adapters"
)

// exporter sends spans by OTLP over HTTP. The SDK's own brings in gRPC and Protobuf's registry, which
// cost every instance 6 MiB and up to a tenth of its rate, even with tracing off.
type exporter struct {
	url    string
	header http.Header
	client http.Client
}

// newExporter's errors leave out the URL and the headers, since they may hold secrets.
func newExporter() (*exporter, error) {
	name, endpoint := exporterVariable("ENDPOINT")
	u, err := url.Parse(endpoint)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, fmt.Errorf("%s is not an HTTP URL; begin it with http:// or https://, as in http://localhost:4318", name)
	case u.User != nil:
		return nil, fmt.Errorf("%s has a login, which would not be sent; put it in OTEL_EXPORTER_OTLP_HEADERS as an Authorization header", name)
	case !strings.Contains(name, "TRACES"):
		u = u.JoinPath("v1/traces")
	}
	e := &exporter{url: u.String(), header: http.Header{"Content-Type": {"application/x-protobuf"}}}
	name, headers := exporterVariable("HEADERS")
	for pair := range strings.FieldsFuncSeq(headers, func(r rune) bool { return r == ',' }) {
		key, escaped, has := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if !has || err != nil {
			return nil, fmt.Errorf("%s has a mistake; write it like key=value,key=value, with %%25 for a percent sign", name)
		}
		e.header.Set(strings.TrimSpace(key), value)
	}
	var files adapters.TLS
	_, files.CA = exporterVariable("CERTIFICATE")
	_, files.Cert = exporterVariable("CLIENT_CERTIFICATE")
	_, files.Key = exporterVariable("CLIENT_KEY")
	secure, err := files.Config(u.Hostname())
	if err != nil {
		return nil, fmt.Errorf("%w; check the OTEL_EXPORTER_OTLP_ variables for certificates", err)
	}
	e.client.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure}
	// A redirect would take the headers elsewhere.
	e.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return e, nil
}

// ExportSpans gets at least one, and all are from one tracer.
func (e *exporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(encodeSpans(spans)))
	if err != nil {
		return err
	}
	request.Header = e.header
	answer, err := e.client.Do(request)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err) // without the URL
	}
	defer answer.Body.Close()
	if answer.StatusCode/100 != 2 {
		return fmt.Errorf("the collector answers with %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	return nil
}

func (e *exporter) Shutdown(context.Context) error {
	e.client.CloseIdleConnections()
	return nil
}

// encodeSpans gives an ExportTraceServiceRequest. The numbers here and below are those of OTLP's fields.
func encodeSpans(spans []sdktrace.ReadOnlySpan) []byte {
	scope := spans[0].InstrumentationScope()
	ofScope := slices.Concat(nested(1, text(1, scope.Name)), text(3, scope.SchemaURL))
	for _, s := range spans {
		trace, id, parent := s.SpanContext().TraceID(), s.SpanContext().SpanID(), s.Parent().SpanID()
		var status []byte
		if s.Status().Code == codes.Error {
			status = nested(15, text(2, s.Status().Description), number(3, 2))
		}
		ofScope = append(ofScope, nested(2,
			nested(1, trace[:]), nested(2, id[:]), text(3, s.SpanContext().TraceState().String()), nested(4, parent[:]),
			text(5, s.Name()), number(6, int64(s.SpanKind())), fixed(7, s.StartTime().UnixNano()), fixed(8, s.EndTime().UnixNano()),
			attributes(9, s.Attributes()), status)...)
	}
	return nested(1, nested(1, attributes(1, spans[0].Resource().Attributes())), nested(2, ofScope))
}

// attributes are whole numbers and text, since neither Ferry nor the variables give others.
func attributes(field protowire.Number, all []attribute.KeyValue) (encoded []byte) {
	for _, a := range all {
		value := text(1, a.Value.AsString())
		if a.Value.Type() == attribute.INT64 {
			value = number(3, a.Value.AsInt64())
		}
		encoded = append(encoded, nested(field, text(1, string(a.Key)), nested(2, value))...)
	}
	return encoded
}

func nested(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

func text(field protowire.Number, s string) []byte { return nested(field, []byte(s)) }

func number(field protowire.Number, n int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(n))
}

func fixed(field protowire.Number, n int64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, field, protowire.Fixed64Type), uint64(n))
}
