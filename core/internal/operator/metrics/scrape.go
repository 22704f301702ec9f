package metrics

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
)

const maxScrapes = 4 // at once; more get 503

// serveScrapes gives each scrape the series that are in its token's scope.
func serveScrapes(all prometheus.Gatherer) http.Handler {
	running := make(chan struct{}, maxScrapes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case running <- struct{}{}:
			defer func() { <-running }()
			promhttp.HandlerFor(within(access.TokenOf(r.Context()).Scope, all), promhttp.HandlerOpts{}).ServeHTTP(w, r)
		default:
			http.Error(w, fmt.Sprintf("%d scrapes are running, which is the limit; try again", maxScrapes), http.StatusServiceUnavailable)
		}
	})
}

// within leaves a scope only the series that name one of its groups or, naming no group, one of its topics.
func within(scope *access.Scope, all prometheus.Gatherer) prometheus.Gatherer {
	if scope == nil {
		return all
	}
	outside := func(m *dto.Metric) bool {
		labels := map[string]string{}
		for _, l := range m.GetLabel() {
			labels[l.GetName()] = l.GetValue()
		}
		return !scope.Has(labels[string(groupLabel)], labels[string(topicLabel)])
	}
	return prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := all.Gather()
		if err != nil {
			return nil, errors.New("the metrics cannot be read; a token for the whole broker is told why") // the cause may name any series
		}
		return slices.DeleteFunc(families, func(f *dto.MetricFamily) bool {
			f.Metric = slices.DeleteFunc(f.Metric, outside)
			return len(f.Metric) == 0
		}), nil
	})
}
