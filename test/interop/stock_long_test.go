//go:build long

package interop

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// One client at a time: with their own short timeouts, they would starve each other.
func TestStockClients(t *testing.T) {
	for _, client := range []string{"3.2.6", "4.2.0", "4.4.0", "4.5.2", "5.5.1", driver.CPP, driver.Node} {
		t.Run(client, func(t *testing.T) { runStock(t, client, basics) })
	}
}

func TestStockJavaStartsDuringAnOutage(t *testing.T) {
	runStock(t, "5.5.1", map[string]func(stock){"misses nothing": func(s stock) {
		s.ownBroker("")
		s.createTopic(1)
		p := s.producer()
		p.sendRound("", "old")
		var heard atomic.Bool
		began := time.Now()
		c := s.start(driver.Client{From: "last", NameServer: s.proxy(func(f *frame) bool {
			heard.Store(heard.Load() || f.Code == reqHeartbeat && time.Since(began) > 45*time.Second) // its third
			return f.Code != reqHeartbeat || heard.Load()
		})})
		s.crash()
		want := p.sendRound("", "new")
		harness.Await(s, 2*time.Minute, func() error { return unless(heard.Load(), "no heartbeat has come through") })
		c.awaitOnly(want...)
	}})
}

func TestStockCPP(t *testing.T) {
	runStock(t, driver.CPP, map[string]func(stock){
		"batch": func(s stock) {
			s.tidemarkOnly("Apache stores the batch as one message")
			s.createTopic(1)
			c := s.consumer("*")
			c.awaitOnly(s.producer().fill("m", 3)...)
		},
		"timestamp": func(s stock) {
			s.tidemarkOnly("the client has no way to name a time")
			s.createTopic(1)
			p := s.producer()
			p.sendRound("", "old")
			c := s.start(driver.Client{From: "timestamp"})
			c.awaitOnly(p.sendRound("", "new")...)
			s.onRecord(decision.Start, func(d decision.Decision) bool { return s.movedTo(0, 8)(d) && strings.Contains(d.Reason, "no choice") })
		},
	})
}

func TestStockSpringCloudStream(t *testing.T) {
	s := &scene{T: t, server: suite.server, topic: unique("topic"), group: unique("group")}
	s.createTopic(4)
	classPath := harness.Must(harness.ClassPath("com.alibaba.cloud:spring-cloud-starter-stream-rocketmq:2023.0.3.3"))(s)
	jvm := harness.Must(startJVM("stream", classPath, "StreamApp", "--spring.main.web-application-type=none",
		"--spring.cloud.stream.rocketmq.binder.name-server="+s.nameServer, "--spring.cloud.function.definition=orders",
		"--spring.cloud.stream.bindings.orders-in-0.destination="+s.topic, "--spring.cloud.stream.bindings.orders-in-0.group="+s.group))(s)
	app := &client{s: s, process: jvm, name: "orders"}
	harness.Must(app.call(driver.Request{Op: "start"}))(s) // answered once its bindings have started
	app.awaitOnly(app.sendRound("", "order")...)
	s.eventually(func() error { // each of the application's threads has its own turn of the queues
		committed := 0
		for queue := range 4 {
			reply := s.ask(s.address, reqQueryOffset, fields{"consumerGroup": s.group, "topic": s.topic, "queueId": queue, "setZeroIfNotFound": false}, nil)
			offset, _ := strconv.Atoi(reply.Fields["offset"]) // an empty queue may have none
			committed += offset
		}
		return unless(committed >= 8, "%d messages are committed, not 8", committed)
	})
}
