// Package metrics compares Tidemark's metrics with those of a live Apache RocketMQ:
//
//	go test -tags long ./metrics
package metrics
