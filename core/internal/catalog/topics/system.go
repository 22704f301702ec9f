package topics

import (
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/internal/message"
)

// The broker's own topics, apart from those named after the cluster and the broker.
const (
	// Template is the route that a producer uses while its topic has none.
	Template = "TBW102"
	// Trace receives clients' message traces.
	Trace = "RMQ_SYS_TRACE_TOPIC"
	// Undeliverable holds delayed and committed messages whose topic was gone by then.
	Undeliverable = "TIDEMARK_UNDELIVERABLE"

	replySuffix = "_REPLY_TOPIC"
)

// reserved are Apache RocketMQ's internal topics. They do not exist here, and
// making one would mislead the tools that know their names.
var reserved = []string{
	Template, "SCHEDULE_TOPIC_XXXX", "RMQ_SYS_TRANS_HALF_TOPIC", "RMQ_SYS_TRANS_OP_HALF_TOPIC",
	"rmq_sys_wheel_timer", "SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT",
}

func isReserved(name string) bool { return slices.Contains(reserved, name) }

// IsShared reports whether name is one under which a broker keeps messages of, or about, any topic.
func IsShared(name string) bool {
	return name == Trace || name == Undeliverable || name == message.GivenUpTopic || strings.HasSuffix(name, replySuffix)
}

// systemID is the ID of every system topic. They are never made anew.
const systemID = 1

// systemTopics follow from the options, so they are not stored.
func systemTopics(o Options) []Config {
	topic := func(name string, queues int, perm Perm) Config {
		return Config{Name: name, ReadQueues: queues, WriteQueues: queues, Perm: perm}
	}
	// Apache's cluster and broker topics are templates too, which would get around AutoCreate.
	inherit := Perm(0)
	if o.AutoCreate {
		inherit = Inherit
	}
	all := []Config{
		topic(o.Cluster, 16, ReadWrite|inherit),
		topic(o.Broker, 1, ReadWrite|inherit),
		topic(o.Cluster+replySuffix, 1, ReadWrite),
		topic(Trace, 1, ReadWrite),
		topic(message.GivenUpTopic, 1, Read),
		topic(Undeliverable, 1, Read),
	}
	if o.AutoCreate {
		all = append(all, topic(Template, o.DefaultQueues, ReadWrite|Inherit))
	}
	return all
}

// IsReply reports whether name is the topic to which clients send their replies.
func (r *Registry) IsReply(name string) bool { return name == r.opts.Cluster+replySuffix }
