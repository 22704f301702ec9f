package topics

// CheckName refuses a name under which no topic can be created or changed.
func (r *Registry) CheckName(name string) error {
	if t := r.Get(name); t != nil && t.System {
		return errSystem(name)
	}
	return checkName(name)
}

// Grow gives a topic at least so many queues, and keeps the rest of its settings. It creates one that
// does not exist, once prepare has agreed. Calls for one topic must not overlap.
func (r *Registry) Grow(name string, readQueues, writeQueues int, prepare func(Config) error) error {
	c := Config{Name: name, Perm: ReadWrite}
	if t := r.Get(name); t != nil {
		if c = t.Config; c.ReadQueues >= readQueues && c.WriteQueues >= writeQueues {
			return nil
		}
	}
	c.ReadQueues, c.WriteQueues = max(c.ReadQueues, readQueues), max(c.WriteQueues, writeQueues)
	if err := prepare(c); err != nil {
		return err
	}
	return r.Update(c, func(attributes map[string]string) map[string]string { return attributes })
}
