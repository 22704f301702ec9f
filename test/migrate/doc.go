// Package migrate follows docs/migrating.md from a real Apache RocketMQ to Tidemark, under load. It needs the tag long.
package migrate
