// Package kubernetes tests the Helm chart with no cluster. It lints and renders the chart, and then
// stands in for Kubernetes: each pod is a process with a loopback address of its own.
package kubernetes
