package remoting

// Requests by which mqadmin manages users and their rights.
const (
	CreateUser Code = 3001
	UpdateUser Code = 3002
	DeleteUser Code = 3003
	GetUser    Code = 3004
	ListUsers  Code = 3005
	CreateACL  Code = 3006
	UpdateACL  Code = 3007
	DeleteACL  Code = 3008
	GetACL     Code = 3009
	ListACLs   Code = 3010
)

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
