package replication

import (
	"fmt"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// The Go client takes any answer to a send-back for success, also that of a node without a leader.
func TestGoLosesNoRetryWithTheMajority(t *testing.T) {
	t.Parallel()
	const n, topic, group = 600, "t", "flaky"
	s := &scene{TB: t, setUp: stable}
	s.startNodes("[messages]\ndelay_levels = [\"100ms\"]\n")
	s.createTopic(topic)
	home := t.TempDir()
	a := &app{scene: s, client: golang, topic: topic}
	a.Process = harness.Must(driver.Start(harness.Must(driver.GoCommand(home))(t), filepath.Join(home, "stderr.log")))(t)
	t.Cleanup(a.Kill)
	a.start(producer, driver.Producer)
	for i := range n {
		m := driver.Message{Topic: topic, Queue: -1, Body: strconv.Itoa(i), Properties: map[string]string{driver.Fail: "1"}}
		s.await(func() error {
			_, err := a.Call(driver.Request{Op: "send", Name: producer, Mode: "sync", Messages: []driver.Message{m}})
			return err
		})
	}
	harness.Must(a.Call(driver.Request{Op: "start", Name: group, Client: &driver.Client{
		Kind: driver.Push, NameServer: s.nameServer, Group: group, From: "first", Stock: true, Slow: 400,
		Subscriptions: []driver.Subscription{{Topic: topic}},
	}}))(t)
	awaitHeard := func(what string, want int, counts func(driver.Message) bool) {
		s.await(func() error {
			bodies := map[string]bool{}
			for _, m := range a.Heard(group) {
				if counts(m) {
					bodies[m.Body] = true
				}
			}
			if len(bodies) < want {
				return fmt.Errorf("%d of %d messages %s", len(bodies), want, what)
			}
			return nil
		})
	}
	awaitHeard("have come", 1, func(driver.Message) bool { return true })

	followers := s.set.Others(s.leader())
	signal := func(signal syscall.Signal) {
		for _, node := range followers {
			s.check(syscall.Kill(node.Pid(), signal))
		}
	}
	signal(syscall.SIGSTOP)
	// Each of the client's 20 goroutines fails a few more meanwhile, or gets one again from its own memory.
	heard := len(a.Heard(group))
	s.await(func() error {
		if more := len(a.Heard(group)) - heard; more < 60 {
			return fmt.Errorf("only %d attempts without a majority", more)
		}
		return nil
	})
	signal(syscall.SIGCONT)
	awaitHeard("have been taken", n, func(m driver.Message) bool { return !m.Failed })
}
