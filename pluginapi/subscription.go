package pluginapi

import (
	"slices"
	"strconv"
	"strings"
)

// RetryTopic is the topic on which the group's failed messages come back.
func (f MergeFacts) RetryTopic() string { return "%RETRY%" + f.Group }

// All reports whether s takes every message of its topic.
func (s Subscription) All() bool { return len(s.Tags) == 0 && s.SQL == "" }

// Covers reports whether s is sure to take every message that other takes.
// A SQL92 expression counts as a tag of its own: only the same expression, or
// a subscription to everything, covers it.
func (s Subscription) Covers(other Subscription) bool {
	switch {
	case s.Topic != other.Topic:
		return false
	case s.All():
		return true
	case other.All(), s.SQL != other.SQL:
		return false
	}
	for _, tag := range other.Tags {
		if _, found := slices.BinarySearch(s.Tags, tag); !found {
			return false
		}
	}
	return true
}

// Filter is the filter as a client would write it: "*", "a || b", or the SQL92 expression.
func (s Subscription) Filter() string {
	switch {
	case s.SQL != "":
		return s.SQL
	case len(s.Tags) > 0:
		return strings.Join(s.Tags, " || ")
	}
	return "*"
}

// SubscriptionsKey is a map key that is equal for equal sorted lists of subscriptions.
func SubscriptionsKey(subscriptions []Subscription) string {
	var key []byte
	field := func(kind byte, text string) {
		key = strconv.AppendInt(append(key, kind), int64(len(text)), 10)
		key = append(append(key, ':'), text...)
	}
	for _, s := range subscriptions {
		field('T', s.Topic)
		field('S', s.SQL)
		for _, tag := range s.Tags {
			field('t', tag)
		}
	}
	return string(key)
}
