package remoting

// Requests that an import or a migration sends.
const (
	GetRequestModes Code = 402
	// AnchorReaders is Tidemark's own. Its body is Readers.
	AnchorReaders Code = 27010
)

// Readers names the groups that read a topic on another broker, and so start at the beginning of this one's queues.
type Readers struct {
	Groups List[string] `json:"groups"`
	Topic  string       `json:"topic"`
}
