package message

// ImportedAttribute marks an imported topic or group.
const ImportedAttribute = "tidemark.imported"

// The values of ImportedAttribute.
const (
	// ImportedKnown says that the import knew which groups read which topics, and anchored them.
	ImportedKnown = "readers-known"
	// ImportedBlind says that it did not. Such a group starts at the beginning of any such topic.
	ImportedBlind = "readers-unknown"
)
