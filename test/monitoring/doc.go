// Package monitoring runs the example alerts and the queries of the Grafana dashboard on a real Prometheus.
package monitoring
