//go:build java

package interop

import (
	"sync/atomic"
	"testing"

	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// The Go client can only write JSON headers.
func TestBinaryHeaders(t *testing.T) {
	each(t, everyJava, func(s *scene) {
		s.createTopic(1)
		var binary, json atomic.Int64
		nameServer := s.proxy(func(f *frame) bool {
			if f.binary && !f.isResponse() {
				binary.Add(1)
			} else if f.Code == reqPull {
				json.Add(1)
			}
			return true
		})
		p := s.start(driver.Client{Kind: driver.Producer, Binary: true, NameServer: nameServer})
		p.send(s.message("one", "colour", "潮"))
		batch := p.fill("batch", 2)
		c := s.start(driver.Client{Binary: true, NameServer: nameServer})
		c.awaitOnly(append(batch, "one")...)
		if got := c.deliveries("one")[0]; got.Properties["colour"] != "潮" {
			s.Errorf("got %+v", got)
		}
		if binary.Load() == 0 || json.Load() != 0 {
			s.Errorf("the clients sent %d binary requests and %d JSON pulls", binary.Load(), json.Load())
		}
	})
}

func TestCodecsSurviveARetry(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.createTopic(1)
		for _, codec := range []string{"ZLIB", "LZ4", "ZSTD"} {
			// 4.9.8 can choose a codec only for a whole JVM.
			s.with(java55).start(driver.Client{Kind: driver.Producer, Codec: codec}).send(s.message(codec+largeBody, driver.Fail, "1"))
		}
		c := s.start(driver.Client{Brisk: true})
		c.awaitOnly("ZLIB"+largeBody, "LZ4"+largeBody, "ZSTD"+largeBody)
	})
}

// Go hashes a tag's bytes and Java its UTF-16 units, so the tag is not ASCII.
func TestClientsReadEachOther(t *testing.T) {
	s := newScene(t, golang)
	s.createTopic(1)
	var want []string
	for _, client := range everyClient {
		p := s.with(client).producer()
		p.spread(s.topic, 1, "other", "other")
		want = append(want, p.spread(s.topic, 1, "潮", client+largeBody)...)
	}
	for _, client := range everyClient {
		s.group = unique("group")
		c := s.with(client).start(driver.Client{Subscriptions: s.tags("潮")})
		if client == golang && *apache {
			// Apache filters by the hashes in the heartbeat, so Go passes them all by.
			s.awaitCommit(int64(2 * len(want)))
			c.awaitOnly()
			continue
		}
		c.awaitOnly(want...)
	}
}
