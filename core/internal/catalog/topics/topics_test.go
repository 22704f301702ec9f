package topics_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/message"
)

func config(name string, read, write int) topics.Config {
	return topics.Config{Name: name, ReadQueues: read, WriteQueues: write, Perm: topics.ReadWrite}
}

func TestChangesSurviveARestart(t *testing.T) {
	r := mt.Start(t, mt.Options{})
	mt.Must(t, r.Topics.Put(config("orders", 8, 8)))
	first := r.Topics.Get("orders")
	shrunk := config("orders", 4, 2)
	shrunk.Attributes = map[string]string{"message.type": "FIFO"}
	mt.Must(t, r.Topics.Put(shrunk))
	_, err := r.Topics.EnsureRetry("billing")
	mt.Must(t, err)

	r.Restart()
	got := r.Topics.Get("orders")
	if !reflect.DeepEqual(got.Config, shrunk) || got.ID != first.ID || !got.Created.Equal(first.Created) || len(got.Queues) != 8 {
		t.Errorf("got %+v; want the new settings with the first ID and all 8 queues", got)
	}
	if first.ReadQueues != 8 {
		t.Error("a change altered an earlier snapshot")
	}
	if retry := r.Topics.Get("%RETRY%billing"); retry == nil || len(retry.Queues) != 1 {
		t.Errorf("retry topic: %+v", retry)
	}
}

func TestATopicMadeAnewIsEmptyAndNumbersOn(t *testing.T) {
	r := mt.Start(t, mt.Options{})
	r.Send(mt.Request("orders", "old"))
	old := r.Topics.Get("orders")
	mt.Must(t, r.Topics.Delete("orders"))
	mt.Must(t, r.Topics.Delete("orders"))
	r.Restart()
	if _, err := r.Topics.Find("orders"); !errors.Is(err, topics.ErrNotFound) {
		t.Fatalf("after deletion: %v", err)
	}
	r.Send(mt.Request("orders", "new"))
	if got := r.Read("orders", 0); len(got) != 1 || got[0].Offset != 1 {
		t.Errorf("got %+v; want one message, at offset 1", got)
	}
	if r.Topics.Get("orders").ID == old.ID {
		t.Error("the new topic has the old one's ID")
	}
}

func TestAutoCreate(t *testing.T) {
	r := mt.Start(t, mt.Options{})
	for name, c := range map[string]struct{ ask, want int }{"few": {4, 4}, "many": {100, 8}, "unsaid": {0, 8}} {
		got, err := r.Topics.AutoCreate(name, topics.Template, c.ask, topics.Creator{}, nil)
		mt.Must(t, err)
		if !reflect.DeepEqual(got.Config, config(name, c.want, c.want)) {
			t.Errorf("asking for %d queues gave %+v", c.ask, got.Config)
		}
	}
	if _, err := r.Topics.AutoCreate("child", "few", 4, topics.Creator{}, nil); !errors.Is(err, topics.ErrNotFound) {
		t.Errorf("from a topic that is no template: %v", err)
	}

	off, err := topics.Open(r.Store, topics.Options{})
	mt.Must(t, err)
	if off.Get(topics.Template) != nil {
		t.Error("the template is routed although auto-creation is off")
	}
	for _, template := range []string{topics.Template, "DefaultCluster", "broker-a"} {
		if _, err := off.AutoCreate("new", template, 4, topics.Creator{}, nil); !errors.Is(err, topics.ErrNotFound) {
			t.Errorf("from %s with auto-creation off: %v", template, err)
		}
	}
}

func TestSystemTopics(t *testing.T) {
	r := mt.Start(t, mt.Options{})
	for _, name := range []string{"TBW102", "DefaultCluster", "broker-a", "DefaultCluster_REPLY_TOPIC", "RMQ_SYS_TRACE_TOPIC", message.GivenUpTopic, topics.Undeliverable} {
		if got := r.Topics.Get(name); got == nil || !got.System || !got.Readable() {
			t.Errorf("%s: %+v", name, got)
		}
		for _, err := range []error{r.Topics.Put(config(name, 1, 1)), r.Topics.Delete(name)} {
			if !errors.Is(err, topics.ErrNoPermission) {
				t.Errorf("changing %s: %v", name, err)
			}
		}
	}

	mt.Must(t, r.Topics.Put(config("west", 3, 3)))
	renamed, err := topics.Open(r.Store, topics.Options{Broker: "west"})
	mt.Must(t, err)
	if got := renamed.Get("west"); got.System || got.ReadQueues != 3 {
		t.Errorf("the broker's name hid a topic: %+v", got)
	}
}

func TestRefusals(t *testing.T) {
	r := mt.Start(t, mt.Options{})
	for _, c := range []struct {
		config topics.Config
		want   error
	}{
		{config("", 1, 1), message.ErrBadName},
		{config("a.b", 1, 1), message.ErrBadName},
		{config(strings.Repeat("x", 128), 1, 1), message.ErrBadName},
		{config("SCHEDULE_TOPIC_XXXX", 1, 1), topics.ErrNoPermission},
		{config("t", -1, 1), topics.ErrInvalid},
		{config("t", 1, message.MaxQueues+1), topics.ErrInvalid},
		{topics.Config{Name: "t", Perm: 16}, topics.ErrInvalid},
		{topics.Config{Name: "t", Attributes: map[string]string{"a": strings.Repeat("x", 5000)}}, topics.ErrInvalid},
	} {
		if err := r.Topics.Put(c.config); !errors.Is(err, c.want) || r.Topics.Get(c.config.Name) != nil {
			t.Errorf("%.60v: got %v, want %v", c.config, err, c.want)
		}
	}

	small, err := topics.Open(r.Store, topics.Options{AutoCreate: true, MaxTopics: len(r.Topics.All()) + 1})
	mt.Must(t, err)
	mt.Must(t, small.Put(config("last", 1, 1)))
	mt.Must(t, small.Put(config("last", 2, 2)))
	if err := small.Put(config("more", 1, 1)); !errors.Is(err, topics.ErrTooMany) {
		t.Errorf("past the limit: %v", err)
	}
}

// Limit: Topics
func TestTheLimitLeavesRoomForDeadLetters(t *testing.T) {
	r := mt.Start(t, mt.Options{})
	small, err := topics.Open(r.Store, topics.Options{MaxTopics: len(r.Topics.All()) + 1})
	mt.Must(t, err)
	_, err = small.EnsureRetry("g")
	mt.Must(t, err)
	_, err = small.EnsureDeadLetter("g")
	mt.Must(t, err)
	if _, err := small.EnsureDeadLetter("other"); !errors.Is(err, topics.ErrTooMany) {
		t.Errorf("for a group with no retries: %v", err)
	}
}
