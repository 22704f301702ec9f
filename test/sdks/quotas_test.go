package sdks

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
	"github.com/tidemarkmq/tidemark/test/sdks/sdk"
)

// quotaServer has a user for each SDK, under that name.
func quotaServer(t *testing.T, quota string) *server {
	toml := tidemarkUsers + "[acl.default_quota]\n" + quota + "\n"
	for _, name := range suite.sdks {
		toml += fmt.Sprintf("[acl.user.%s]\nsecret_env = 'SECRET'\npublish = '*'\nsubscribe = '*'\ngroups = '*'\n", name)
	}
	b := harness.Must(harness.Start(harness.Options{Binary: suite.binary, Dir: filepath.Join(suite.dir, t.Name()), TOML: toml, Env: []string{"SECRET=" + secret}}))(t)
	admin := harness.Must(client.Connect(t.Context(), b.NameServer, client.Options{Access: client.Access{User: user, Secret: secret}}))(t)
	t.Cleanup(func() {
		admin.Close()
		if err := b.Stop(); err != nil {
			t.Error(err)
		}
	})
	return &server{grpc: b.GRPC, nameServer: b.NameServer, address: b.Address, tidemark: b, admin: admin}
}

func eachWithQuota(t *testing.T, quota string, play func(*scene)) {
	if *apache {
		t.Skip("Apache RocketMQ has no quotas")
	}
	t.Parallel()
	eachOn(t, quotaServer(t, quota), suite.sdks, func(s *scene) {
		s.create(normal, 1)
		s.access = driver.Client{User: s.sdk, Secret: secret}
		play(s)
	})
}

// noise gives a body that no SDK can compress by much.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()[:size]
}

func TestAProducerIsSlowedBeforeItIsRefused(t *testing.T) {
	eachWithQuota(t, "send_rate = '8KiB'", func(s *scene) {
		producer, began := s.producer(), time.Now()
		for range 16 {
			producer.send(s.message(noise(2 << 10)))
		}
		if took := time.Since(began); took < 3*time.Second {
			s.Errorf("four seconds' worth took %v", took)
		}
		producer.send(s.message(noise(1 << 20)))
		_, err := producer.try(s.message("one more"), "")
		s.refused("a send far over the rate", err, "send_rate of 8KiB")
		queues := harness.Must(s.admin.Producer(s.Context(), s.topic))(s).Queues()
		if stored := harness.Must(s.admin.Count(s.Context(), queues))(s); stored != 17 {
			s.Errorf("%d messages are stored", stored)
		}
	})
}

func TestASlowedConsumerGetsEachMessageOnce(t *testing.T) {
	eachWithQuota(t, "pull_rate = '16KiB'", func(s *scene) {
		consumers := []*peer{s.consumer(sdk.Simple)}
		if s.sdk != sdk.Rust {
			s.group += "-push"
			consumers = append(consumers, s.consumer(driver.Push))
		}
		began := time.Now()
		var sent []string
		for i := range 20 {
			sent = append(sent, noise(2<<10))
			s.store(0, client.Message{Body: []byte(sent[i])})
		}
		for _, consumer := range consumers {
			consumer.gets(sent...)
		}
		if took, least := time.Since(began), time.Duration(len(consumers))*2500*time.Millisecond-1500*time.Millisecond; took < least {
			s.Errorf("it took %v, and its rate needs %v", took, least)
		}
	})
}

func TestAClientTooManyIsRefused(t *testing.T) {
	eachWithQuota(t, "max_connections = 1", func(s *scene) {
		first := s.producer()
		first.send(s.message("first"))
		second := s.producer()
		_, err := second.try(s.message("second"), "")
		s.refused("a second client", err, "max_connections of 1")
		if s.sdk == sdk.Rust { // whose driver cannot stop a client
			return
		}
		s.check(first.stop())
		harness.Await(s, patience, func() error {
			_, err := second.try(s.message("second"), "")
			return err
		})
	})
}
