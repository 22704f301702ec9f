package replication

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// The stock clients.
const (
	golang = "go"
	java55 = "5.5.0"
)

const (
	queues   = 4
	sendPace = 20 * time.Millisecond
	producer = "producer"
)

// app is one process of a stock client: a producer that never rests, and a group for each kind of consumer.
type app struct {
	*scene
	*driver.Process
	client, topic string
	groups        []string // each has one member, of the same name

	mu      sync.Mutex
	acked   []receipt
	refusal error // the latest
}

// receipt is an acknowledged send.
type receipt struct {
	driver.Message
	began, ended time.Time
}

func (s *scene) startApp(name string) *app {
	a := &app{scene: s, client: name, topic: "t-" + strings.ReplaceAll(name, ".", "")}
	kinds := []driver.Kind{driver.Push}
	if name != golang {
		kinds = append(kinds, driver.Orderly, driver.Lite)
	}
	a.Process = harness.Must(driver.Launch(name, s.TempDir(), s.nameServer))(s)
	var sending sync.WaitGroup
	s.Cleanup(func() {
		a.Kill()
		sending.Wait()
	})

	s.createTopic(a.topic)
	a.start(producer, driver.Producer)
	sending.Go(a.produce)
	a.awaitSends(time.Now()) // by now the client's classes are loaded, which could outlast a consumer's timeouts
	for _, kind := range kinds {
		a.join(a.topic+"-"+string(kind), kind)
	}
	return a
}

func (s *scene) createTopic(topic string) {
	s.ask(func(conn *client.Conn) error {
		_, err := conn.Do(s.Context(), remoting.CreateTopic, nil,
			remoting.String("topic", topic), remoting.String("defaultTopic", remoting.TemplateTopic),
			remoting.Int("readQueueNums", queues), remoting.Int("writeQueueNums", queues), remoting.Int("perm", 6),
			remoting.String("topicFilterType", "SINGLE_TAG"), remoting.Bool("order", false))
		return err
	})
}

func (a *app) start(name string, kind driver.Kind) {
	a.Helper()
	harness.Must(a.Call(driver.Request{Op: "start", Name: name, Client: &driver.Client{
		Kind: kind, NameServer: a.nameServer, Group: name, From: "first", Impatient: true, RouteEvery: int(a.routeEvery.Milliseconds()),
		Subscriptions: []driver.Subscription{{Topic: a.topic}},
	}}))(a.scene)
}

func (a *app) join(group string, kind driver.Kind) {
	a.Helper()
	a.start(group, kind)
	a.groups = append(a.groups, group)
}

// produce sends one message at a time, to a queue of the client's choice, until the case ends.
func (a *app) produce() {
	for i := 0; a.Context().Err() == nil; i++ {
		m, began := driver.Message{Topic: a.topic, Queue: -1, Body: fmt.Sprint("m-", i)}, time.Now()
		reply, err := a.Call(driver.Request{Op: "send", Name: producer, Mode: "sync", Messages: []driver.Message{m}})
		a.mu.Lock()
		if err != nil {
			a.refusal = err
		} else {
			reply.Messages[0].Body = m.Body
			a.acked = append(a.acked, receipt{reply.Messages[0], began, time.Now()})
		}
		a.mu.Unlock()
		time.Sleep(sendPace)
	}
}

// awaitSends waits until each queue has acknowledged a send that began after a time, and returns all receipts.
func (a *app) awaitSends(after time.Time) (acked []receipt) {
	a.Helper()
	a.await(func() error {
		a.mu.Lock()
		defer a.mu.Unlock()
		acked = a.acked
		reached := map[int]bool{}
		for _, r := range acked {
			if r.began.After(after) {
				reached[r.Queue] = true
			}
		}
		if len(reached) < queues {
			return fmt.Errorf("%s: sends reach %d of %d queues: %w", a.client, len(reached), queues, a.refusal)
		}
		return nil
	})
	return acked
}

// place is where a message is stored.
type place struct {
	queue  int
	offset int64
}

// awaitDelivery waits until a group has been handed every one of acked, at the place that its receipt names.
// It returns the first delivery of each.
func (a *app) awaitDelivery(group string, acked []receipt) (first map[place]driver.Message) {
	a.Helper()
	a.await(func() error {
		first = map[place]driver.Message{}
		for _, m := range a.Heard(group) {
			if _, again := first[place{m.Queue, m.Offset}]; !again {
				first[place{m.Queue, m.Offset}] = m
			}
		}
		for _, r := range acked {
			if m, ok := first[place{r.Queue, r.Offset}]; !ok {
				return fmt.Errorf("%s lacks %s, at offset %d of queue %d", group, r.Body, r.Offset, r.Queue)
			} else if m.Body != r.Body {
				a.Fatalf("offset %d of queue %d was acknowledged for %s, and %s got %s there", r.Offset, r.Queue, r.Body, group, m.Body)
			}
		}
		return nil
	})
	return first
}

// awaitFlow waits until messages that were sent after now, and all before them, have reached every group of every app.
func (s *scene) awaitFlow() {
	s.Helper()
	now := time.Now()
	for _, a := range s.apps {
		acked := a.awaitSends(now)
		for _, group := range a.groups {
			a.awaitDelivery(group, acked)
		}
	}
}
