package topics

const keptChanges = 1024

// ChangedSince names the topics that were made, changed or deleted after an edition, some perhaps more
// than once, and gives the present edition. If there were too many to remember, known is false.
func (r *Registry) ChangedSince(edition uint64) (names []string, now uint64, known bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.edition-edition > keptChanges {
		return nil, r.edition, false
	}
	for e := edition + 1; e <= r.edition; e++ {
		names = append(names, r.lately[e%keptChanges])
	}
	return names, r.edition, true
}
