package cluster_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/broker"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/groupconfig"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/cluster"
	"github.com/tidemarkmq/tidemark/core/internal/cluster/nameserver/routes"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/handlers"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// replicaSet is the log that the leaders of the broker "set" share, and the name servers that they list.
type replicaSet struct {
	*testing.T
	store       *store.Store
	nameServers []string
}

func newReplicaSet(t *testing.T, nameServers ...string) *replicaSet {
	s, err := store.Open(store.Options{Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return &replicaSet{t, s, nameServers}
}

// lead registers a leader until stop is called.
func (r *replicaSet) lead(term uint64, address string) (m *cluster.Member, stop func()) {
	registry, err := topics.Open(r.store, topics.Options{})
	must(r, err)
	known, err := groupconfig.Open(r.store)
	must(r, err)
	unknown, err := cluster.LoadUnknownReaders(r.store, "set")
	must(r, err)
	m, err = cluster.Open(r.Context(), cluster.Options{
		NameServers: r.nameServers, ExpectFor: time.Hour, Unknown: unknown, ReplicaSet: "s", Term: term,
		Routes: routes.New(routes.Broker{Cluster: "apart", Name: "set", Address: address}, registry),
		Store:  r.store, Topics: registry, GroupConfigs: known, Logger: slog.New(slog.DiscardHandler),
	})
	must(r, err)
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { m.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
		m.Close()
	}
	r.Cleanup(stop)
	must(r, m.Joined(ctx))
	return m, stop
}

func (r *replicaSet) awaitMaster(address string) {
	r.Helper()
	conn := dial(r, r.nameServers[0])
	mt.Eventually(r, "the master to be "+address, func() bool {
		var info remoting.ClusterInfo
		must(r, conn.DoJSON(r.Context(), remoting.GetClusterInfo, nil, &info))
		return info.Brokers["set"].Addresses[remoting.MasterID] == address
	})
}

func awaitFinding(t *testing.T, m *cluster.Member, text string) {
	t.Helper()
	mt.Eventually(t, "the finding "+text, func() bool { return strings.Contains(fmt.Sprint(m.Findings()), text) })
}

// listen takes connections and answers nothing, as a paused process does.
func listen(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func serve(t *testing.T, listener net.Listener, open func(*transport.Conn) transport.Handler) (address string, stop func()) {
	server := transport.NewServer(open, transport.Options{})
	server.Serve(listener)
	stop = sync.OnceFunc(func() { must(t, server.Shutdown(context.Background())) })
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

func answering(t *testing.T, handle transport.Handler) string {
	address, _ := serve(t, listen(t), func(*transport.Conn) transport.Handler { return handle })
	return address
}

func says(body string) transport.Handler {
	return func(req *transport.Request) { req.Reply(remoting.Success, []byte(body)) }
}

func TestANewLeaderTakesTheNameFromOneThatIsStillConnected(t *testing.T) {
	for name, old := range map[string]transport.Handler{
		"paused":     func(*transport.Request) {},
		"forwarding": says(`{"broker":"set","replica_set":"s","term":3}`),
		"cut off":    says(`{"broker":"set","replica_set":"s","term":2}`),
		"leaderless": func(req *transport.Request) { req.Reply(remoting.SystemBusy, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, first, second := newReplicaSet(t, start(t, "").NameServer()), answering(t, old), listen(t).Addr().String()
			former, stop := r.lead(2, first)
			r.awaitMaster(first)
			r.lead(3, second)
			r.awaitMaster(second)
			awaitFinding(t, former, "has elected a later leader, at "+second)
			stop()
			r.awaitMaster(second)
		})
	}
}

func TestALeaderThatIsDroppedRegistersAgain(t *testing.T) {
	t.Parallel()
	r, address := newReplicaSet(t, start(t, "").NameServer()), listen(t).Addr().String()
	r.lead(2, address)
	r.awaitMaster(address)
	_, err := dial(t, r.nameServers[0]).Do(t.Context(), remoting.UnregisterBroker, nil, remoting.String("brokerName", "set"), remoting.String("brokerAddr", address))
	must(t, err)
	r.awaitMaster(address)
}

// Apache's name server takes any registration, so the leader must hold back by itself.
func TestALeaderLeavesTheNameToAStrangerOrALaterLeader(t *testing.T) {
	for name, c := range map[string]struct {
		holder  transport.Handler
		finding string // empty if it should register
	}{
		"Apache":         {func(req *transport.Request) { req.Reply(remoting.NotSupported, nil) }, "is the live broker at"},
		"a single node":  {says(`{"broker":"set"}`), "is the live broker at"},
		"another set":    {says(`{"broker":"set","replica_set":"other","term":1}`), "is the live broker at"},
		"a later leader": {says(`{"broker":"set","replica_set":"s","term":8}`), "has elected a later leader"},
		"another name":   {says(`{"broker":"other"}`), ""},
	} {
		t.Run(name, func(t *testing.T) {
			list := says(fmt.Sprintf(`{"brokerAddrTable":{"set":{"brokerAddrs":{"0":%q}}}}`, answering(t, c.holder)))
			states := make(chan int64, 100)
			m, stop := newReplicaSet(t, answering(t, func(req *transport.Request) {
				if body, err := remoting.ReadRegistration(req.Body, false); req.Code == remoting.RegisterBroker && err == nil {
					states <- body.Table.Version.State
				}
				list(req)
			})).lead(7, listen(t).Addr().String())
			defer stop()
			if c.finding != "" {
				awaitFinding(t, m, c.finding)
			} else if state := <-states; state != 7 {
				t.Errorf("the stateVersion is %d, not the term", state)
			}
		})
	}
}

func TestASiblingsNameServerIsTheLeadersOwn(t *testing.T) {
	sibling, address := listen(t), listen(t).Addr().String()
	r := newReplicaSet(t, sibling.Addr().String())
	h := handlers.Handlers{Broker: broker.New(broker.Parts{})}
	ready := make(chan struct{})
	_, lose := serve(t, sibling, func(conn *transport.Conn) transport.Handler {
		handle := h.Open(conn)
		return func(req *transport.Request) {
			select {
			case <-ready:
				handle(req)
			default:
				req.Reply(remoting.SystemBusy, nil)
			}
		}
	})
	first, stop := r.lead(2, address)
	h.Routes, h.Cluster, h.Logger = first.Routes, first, first.Logger
	close(ready)
	mt.Eventually(t, "the sibling to be noted", func() (noted bool) {
		must(t, r.store.Ascend("cluster/sibling/", store.PrefixEnd("cluster/sibling/"), func(string, []byte) bool { noted = true; return false }))
		return noted
	})
	others, complete := first.Tidemarks(t.Context())
	if routed := first.Routes.Brokers(); len(routed) != 1 || len(others) > 0 || !complete {
		t.Errorf("the leader knows %v and %v; complete: %t", routed, others, complete)
	}
	stop()
	lose()

	// Its loss is no reason to think that other brokers have gone unheard.
	second, _ := r.lead(3, address)
	must(t, second.PrepareTopic(topics.Config{Name: "new", ReadQueues: 1, WriteQueues: 1, Perm: topics.ReadWrite}))
	if doubt, findings := second.Unknown.Why("new"), second.Findings(); doubt != "" || len(findings) > 0 {
		t.Errorf("got the doubt %q and the findings %v", doubt, findings)
	}
}
