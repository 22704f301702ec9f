// Package mqadmin tests Tidemark with Apache RocketMQ's own tools. It needs Java:
//
//	go test -tags java ./mqadmin
package mqadmin
