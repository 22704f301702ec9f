package adminapi

// Identity is who the caller is, and what it may do.
type Identity struct {
	Name   string   `json:"name,omitempty"`  // absent unless the token is a named one
	Role   string   `json:"role"`            // metrics, read, operate or admin
	Scope  *Scope   `json:"scope,omitempty"` // absent for the whole broker
	Routes []string `json:"routes"`          // that it may call, as in "GET /groups/{group}"
}

// Scope is the patterns of the groups and topics that a token is for.
type Scope struct {
	Groups []string `json:"groups"`
	Topics []string `json:"topics"`
}
