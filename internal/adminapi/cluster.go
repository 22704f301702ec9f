package adminapi

// Unreached is a broker whose part of an answer is missing. Without a name, it stands for any that are not known because no name server answered.
type Unreached struct {
	Broker string `json:"broker"`
	Error  string `json:"error"`
}

// Coverage marks an answer that is not the whole cluster's.
type Coverage struct {
	OtherBrokers []string `json:"other_brokers,omitempty"` // those that it does not cover
}

// Forgotten tells which brokers no longer expect one that has gone.
type Forgotten struct {
	Broker    string      `json:"broker"`
	By        []string    `json:"by"`
	Unreached []Unreached `json:"unreached,omitempty"`
}
