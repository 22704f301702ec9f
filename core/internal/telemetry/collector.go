package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tidemarkmq/tidemark/internal/config"
)

const tracesPath = "/v1/traces"

// newCollector returns nil if no collector is named. The exporters read the
// variables for headers, certificates, compression and timeouts themselves.
func newCollector(cfg config.Tracing) (sdktrace.SpanExporter, error) {
	endpoint, grpc, err := findCollector(cfg)
	if endpoint == "" {
		return nil, err
	}
	retry := otlptracehttp.RetryConfig{
		Enabled: true, InitialInterval: 250 * time.Millisecond, MaxInterval: 2 * time.Second, MaxElapsedTime: 30 * time.Second,
	}
	if grpc {
		return otlptracegrpc.New(context.Background(),
			otlptracegrpc.WithEndpointURL(endpoint), otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig(retry)))
	}
	return otlptracehttp.New(context.Background(), otlptracehttp.WithEndpointURL(endpoint), otlptracehttp.WithRetry(retry))
}

// findCollector settles the endpoint here because the exporters, given none or
// a bad one, would quietly dial localhost.
func findCollector(cfg config.Tracing) (endpoint string, grpc bool, err error) {
	source, endpoint := "otlp_endpoint", cfg.OTLPEndpoint
	if endpoint == "" {
		if chosen := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER")); chosen != "" && !strings.Contains(chosen, "otlp") {
			return "", false, nil
		}
		if source, endpoint = variable("ENDPOINT"); endpoint == "" {
			return "", false, nil
		}
	}
	if _, insecure := variable("INSECURE"); strings.EqualFold(insecure, "true") && !strings.Contains(endpoint, "://") {
		endpoint = "http://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", false, fmt.Errorf("%s must be a URL that starts with http:// or https://, such as http://127.0.0.1:4318", source)
	}
	name, protocol := variable("PROTOCOL")
	switch strings.ToLower(cmp.Or(cfg.OTLPProtocol, protocol)) {
	case "":
		grpc = u.Port() == "4317" // the port assigned to OTLP over gRPC
	case config.ProtocolGRPC:
		grpc = true
	case config.ProtocolHTTP, "http/protobuf", "http/json":
	default:
		return "", false, fmt.Errorf("%s is %q; use grpc or http/protobuf", name, protocol)
	}
	if grpc {
		u.Path = ""
	} else if source != "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" { // that one is to be used as it is
		u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), tracesPath) + tracesPath
	}
	return u.String(), grpc, nil
}

// variable reads an OTLP setting: the one for traces, or else the one for all signals.
func variable(setting string) (name, value string) {
	for _, name = range []string{"OTEL_EXPORTER_OTLP_TRACES_" + setting, "OTEL_EXPORTER_OTLP_" + setting} {
		if value = strings.TrimSpace(os.Getenv(name)); value != "" {
			break
		}
	}
	return name, value
}

func enabled(name string) bool { return strings.EqualFold(strings.TrimSpace(os.Getenv(name)), "true") }
