package remoting

// UserInfo is the body of the requests about users.
type UserInfo struct {
	Name     string `json:"username"`
	Password string `json:"password,omitempty"`
	Type     string `json:"userType,omitempty"`   // Super or Normal
	Status   string `json:"userStatus,omitempty"` // enable or disable
}

// ACLInfo is the body of the requests about rights.
type ACLInfo struct {
	Subject  string          `json:"subject"` // User:NAME
	Policies List[ACLPolicy] `json:"policies"`
}

// ACLPolicy is a list of entries.
type ACLPolicy struct {
	Type    string         `json:"policyType,omitempty"`
	Entries List[ACLEntry] `json:"entries"`
}

// ACLEntry allows or denies actions on a resource, such as Topic:orders-*.
type ACLEntry struct {
	Resource string       `json:"resource"`
	Actions  List[string] `json:"actions"`
	Sources  List[string] `json:"sourceIps"`
	Decision string       `json:"decision"`
}
