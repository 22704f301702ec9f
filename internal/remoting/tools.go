package remoting

// Requests that only tools send.
const (
	PutKVConfig           Code = 100
	GetKVConfig           Code = 101
	DeleteKVConfig        Code = 102
	ListKVConfig          Code = 219
	GetTopicsOfCluster    Code = 224
	GetSystemTopics       Code = 304
	GetBrokerSystemTopics Code = 305
	GetAllProducers       Code = 328
)
