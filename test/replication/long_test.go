//go:build java && long

package replication

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
)

const java49 = "4.9.8"

var (
	plain = setUp{name: "plain"}
	brisk = setUp{name: "brisk", routeEvery: time.Second}

	sigterm  = event{"sigterm", func(s *scene, leader *harness.Node) { s.check(leader.Stop()) }}
	handOver = event{"handover", func(s *scene, leader *harness.Node) { s.check(s.set.Lead(s.set.Others(leader)[0])) }}
	rolling  = event{"rolling", func(s *scene, leader *harness.Node) {
		for _, n := range append(s.set.Others(leader), leader) {
			s.check(n.Restart())
		}
	}}
)

// clients leaves Go out where the set-up needs a setting that it lacks.
func (how setUp) clients() []string {
	if how.routeEvery != 0 {
		return []string{java55, java49}
	}
	return []string{java55, java49, golang}
}

func TestEveryClientThroughEveryEvent(t *testing.T) {
	for _, how := range []setUp{stable, plain, brisk} {
		t.Run(how.name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, how, how.clients()...)
			for _, e := range []event{kill, sigterm, handOver, rolling} {
				s.endure(e)
			}
		})
	}
}

func TestApachesNameServerNamesTheNewLeader(t *testing.T) {
	s := &scene{TB: t, setUp: plain}
	apache := harness.Must(harness.StartApache(harness.ApacheOptions{Dir: t.TempDir(), NameServerOnly: true}))(s)
	t.Cleanup(apache.Kill)
	s.startNodes(fmt.Sprintf("[cluster]\nname_servers = [%q]\n", apache.NameServer))
	s.createTopic("orders")
	names := harness.Must(client.Dial(t.Context(), apache.NameServer, client.Options{}))(s)
	defer names.Close()
	routed := func(among ...*harness.Node) {
		t.Helper()
		s.await(func() error {
			leader := harness.Must(s.set.Leader(among...))(s)
			var route remoting.Route
			if err := names.DoJSON(t.Context(), remoting.GetRoute, nil, &route, remoting.String("topic", "orders")); err != nil {
				return err
			}
			if all := client.Queues("orders", route, remoting.PermWrite); len(all) != queues || all[0].Address != leader.Address {
				return fmt.Errorf("the leader is at %s, and the route is %+v", leader.Address, route)
			}
			return nil
		})
	}
	routed()

	s.leader().Kill()
	routed()
	s.check(s.set.Start())

	// A frozen leader's connection stays open, so the name server still holds its registration.
	frozen := s.leader()
	s.check(syscall.Kill(frozen.Pid(), syscall.SIGSTOP))
	routed(s.set.Others(frozen)...)
	s.check(syscall.Kill(frozen.Pid(), syscall.SIGCONT))
	s.await(func() error {
		view, err := frozen.View()
		if err == nil && (view.Leader == frozen.Name || view.Leader == "") {
			return fmt.Errorf("%s does not follow: %+v", frozen.Name, view)
		}
		return err
	})
	routed()
}
