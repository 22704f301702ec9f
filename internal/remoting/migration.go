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

// ImportedAttribute marks an imported topic or group.
const ImportedAttribute = "tidemark.imported"

// The values of ImportedAttribute.
const (
	// ImportedKnown says that the import knew which groups read which topics, and anchored them.
	ImportedKnown = "readers-known"
	// ImportedBlind says that it did not. Such a group starts at the beginning of any such topic.
	ImportedBlind = "readers-unknown"
)
