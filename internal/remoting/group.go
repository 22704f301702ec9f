package remoting

// GroupConfig is the part of Apache's SubscriptionGroupConfig that Tidemark has too.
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
	return GroupConfig{Name: name, Consume: true, Broadcast: true, Notify: true, RetryQueues: 1, MaxRetries: 16, FromMin: true, TimeoutMinutes: 15}
}
