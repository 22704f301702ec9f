package remoting

import "github.com/tidemarkmq/tidemark/internal/message"

// GroupConfig is the part of Apache's SubscriptionGroupConfig that Tidemark has too.
// It converts to and from message.GroupSettings, so their fields must stay alike.
type GroupConfig struct {
	Name           string            `json:"groupName"`
	Consume        bool              `json:"consumeEnable"`
	Broadcast      bool              `json:"consumeBroadcastEnable"`
	Notify         bool              `json:"notifyConsumerIdsChangedEnable"`
	RetryQueues    int               `json:"retryQueueNums"`
	MaxRetries     int               `json:"retryMaxTimes"`
	FromMin        bool              `json:"consumeFromMinEnable"`
	Orderly        bool              `json:"consumeMessageOrderly"`
	TimeoutMinutes int               `json:"consumeTimeoutMinute"`
	Attributes     map[string]string `json:"attributes,omitempty"`
}

// DefaultGroupConfig is that of a group for which no settings were made.
func DefaultGroupConfig(name string) GroupConfig {
	return GroupConfig(message.DefaultGroupSettings(name))
}
