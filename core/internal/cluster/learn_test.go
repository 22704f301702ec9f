package cluster_test

import (
	"fmt"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func send(conn *client.Conn, topic string) *client.Pending {
	return conn.Start(remoting.SendMessage, []byte("m"), remoting.String("topic", topic), remoting.Int("queueId", 0),
		remoting.String("defaultTopic", remoting.TemplateTopic), remoting.Int("defaultTopicQueueNums", 1))
}

func TestOnlyItsOwnSendsWaitWhileOthersAreAskedAboutANewTopic(t *testing.T) {
	b := start(t, "")
	conn := dial(t, b.NameServer())
	offsetOf := func(p *client.Pending) string {
		response, err := p.Wait(t.Context())
		must(t, err)
		must(t, response.Err())
		return string(response.Field("queueOffset"))
	}
	offsetOf(send(conn, "old"))

	asked := make(chan transport.Pending, 1)
	other := answering(t, func(req *transport.Request) {
		if string(req.Body) == `{"topics":["new"]}` {
			asked <- req.Later()
		} else {
			says(`{"broker":"other"}`)(req)
		}
	})
	_, err := dial(t, b.NameServer()).Do(t.Context(), remoting.RegisterBroker, registration(t, 0), remoting.String("clusterName", "DefaultCluster"),
		remoting.String("brokerName", "other"), remoting.String("brokerAddr", other), remoting.Int("brokerId", 0))
	must(t, err)

	sends := []*client.Pending{send(conn, "new"), send(conn, "new"), send(conn, "new")}
	beside, route := send(conn, "old"), conn.Start(remoting.GetRoute, nil, remoting.String("topic", "new"))
	mt.Eventually(t, "the question", func() bool { return len(asked) > 0 })
	offsetOf(beside)
	if response, err := route.Wait(t.Context()); err != nil || response.Code != remoting.TopicNotExist {
		t.Errorf("the other requests waited for the topic: %v", err)
	}
	(<-asked).Reply(remoting.Success, []byte(`{"broker":"other","readers":[{"group":"g","topic":"new"}]}`))
	for i, p := range append(sends, send(conn, "new")) {
		if got := offsetOf(p); got != fmt.Sprint(i) {
			t.Errorf("send %d has offset %s", i, got)
		}
	}
}
