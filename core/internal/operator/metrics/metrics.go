// Package metrics shows the broker's state to Prometheus and to an OTLP collector,
// through OpenTelemetry's metric SDK. Every instrument is observable: it reads what
// the other packages keep anyway, when asked, so no message pays for it.
package metrics

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/tidemarkmq/tidemark/core/internal/base/histogram"
	"github.com/tidemarkmq/tidemark/core/internal/base/telemetry"
	"github.com/tidemarkmq/tidemark/core/internal/base/traffic"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/groupconfig"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/consume"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/retention"
	"github.com/tidemarkmq/tidemark/core/internal/deciding/journal"
	"github.com/tidemarkmq/tidemark/core/internal/deciding/policies"
	"github.com/tidemarkmq/tidemark/core/internal/deciding/replay"
	"github.com/tidemarkmq/tidemark/core/internal/operator/doctor"
	"github.com/tidemarkmq/tidemark/core/internal/producing/producerconns"
	"github.com/tidemarkmq/tidemark/core/internal/producing/transactions"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/config"
)

const (
	meterName    = "github.com/tidemarkmq/tidemark"
	closeTimeout = time.Second
)

// Sources are what metrics are read from. All but Replication are required.
type Sources struct {
	Config       *config.Config
	Logger       *slog.Logger
	Telemetry    *telemetry.Provider
	Store        *store.Store
	Syncs        *histogram.Histogram
	Topics       *topics.Registry
	Rules        *retention.Rules
	Settings     *groupconfig.Registry
	Traffic      *traffic.Table
	CodeNames    func(traffic.Exchange) (request, response string)
	Producers    *producerconns.Registry
	Transactions *transactions.Manager
	Consumers    *consume.Service
	Journal      *journal.Journal
	Policies     *policies.Host
	Shadow       *replay.Shadow
	Doctor       *doctor.Doctor
	Replication  func() adminapi.Replication
}

// leads is false on a follower, which has only Config, Syncs and Replication.
func (s Sources) leads() bool { return s.Store != nil }

// Service is the http.Handler of /metrics, and sends to the collector if there is one.
type Service struct {
	scrape func() (http.Handler, error) // built by the first scrape, so an unwatched broker pays nothing
	push   *sdkmetric.MeterProvider     // nil without a collector
}

// Start does not wait for a collector, and contacts none unless one is named.
func Start(s Sources) (*Service, error) {
	service := &Service{scrape: sync.OnceValues(s.newHandler)}
	collector := s.Telemetry.MetricsCollector()
	if collector == nil {
		return service, nil
	}
	exporter, err := newExporter(collector)
	if err != nil { // a node that has just been elected must not fail for this
		s.Logger.Warn("no metrics are sent to the collector", "error", err)
		return service, nil
	}
	if service.push, err = s.newProvider(sdkmetric.NewPeriodicReader(&quietExporter{Exporter: exporter, logger: s.Logger}, sdkmetric.WithProducer(s))); err != nil {
		return nil, fmt.Errorf("metrics: %w", err)
	}
	return service, nil
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handler, err := s.scrape()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	handler.ServeHTTP(w, r)
}

// Close sends the collector a last reading, if it takes that within a second.
func (s *Service) Close() {
	if s.push != nil {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_ = s.push.Shutdown(ctx) // a reading that is lost costs nothing that the broker keeps
	}
}

// newHandler's provider owns no goroutine, so it needs no shutdown.
func (s Sources) newHandler() (http.Handler, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithProducer(s))
	if err != nil {
		return nil, err
	}
	if _, err := s.newProvider(exporter); err != nil {
		return nil, err
	}
	return serveScrapes(registry), nil
}

func (s Sources) newProvider(reader sdkmetric.Reader) (*sdkmetric.MeterProvider, error) {
	leads, self := s.leads(), resource.NewSchemaless(attribute.String("service.name", "tidemark"))
	if leads {
		self = s.Telemetry.Resource()
	}
	provider := sdkmetric.NewMeterProvider(
		sdkmetric.WithReader(reader), sdkmetric.WithResource(self),
		// The default folds all but 2,000 series into one. Ours are bounded by the broker's own limits.
		sdkmetric.WithCardinalityLimit(0), sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter))
	meter := provider.Meter(meterName)
	var instruments [count]metric.Observable
	for id, d := range catalog {
		var err error
		switch {
		case d.counter:
			instruments[id], err = meter.Int64ObservableCounter(d.name, metric.WithDescription(d.help), metric.WithUnit(d.unit))
		case d.unit == seconds:
			instruments[id], err = meter.Float64ObservableGauge(d.name, metric.WithDescription(d.help), metric.WithUnit(d.unit))
		default:
			instruments[id], err = meter.Int64ObservableGauge(d.name, metric.WithDescription(d.help), metric.WithUnit(d.unit))
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		r := reading{Sources: s, observer: o, instruments: &instruments, now: time.Now()}
		if leads {
			r.broker()
			r.kept()
			r.traffic()
			r.groups()
			r.policies()
			r.quotas()
		}
		if s.Replication != nil {
			r.replication()
		}
		return nil
	}, instruments[:]...)
	return provider, err
}
