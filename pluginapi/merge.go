package pluginapi

import "time"

// MergeFacts asks how a group reads when its members differ in their
// subscriptions, or share a client id.
type MergeFacts struct {
	Now     time.Time `json:"now"`
	Group   string    `json:"group"`
	Members []Member  `json:"members"` // in the order that they joined or last changed their subscriptions
	// Current is the plan in force, less the members that have left. A group
	// that agreed until now has one team.
	Current Plan `json:"current"`
}

// Member is one connection of a group.
type Member struct {
	Key           string         `json:"key"` // names it in a Plan; unlike a client id, it is unique
	Client        Client         `json:"client"`
	Subscriptions []Subscription `json:"subscriptions"` // sorted by topic; a push consumer's include the retry topic
}

// Subscription is a topic and a filter. With neither Tags nor SQL it takes every message.
type Subscription struct {
	Topic string   `json:"topic"`
	Tags  []string `json:"tags,omitempty"` // sorted
	SQL   string   `json:"sql,omitempty"`  // a SQL92 expression
}

// Plan is the answer to MergeFacts. Each member is in exactly one team, or is refused.
type Plan struct {
	Teams     []Team     `json:"teams"`
	Refused   []Refusal  `json:"refused,omitempty"`
	Conflicts []Conflict `json:"conflicts,omitempty"`
	Reason    string     `json:"reason"`            // required; in plain words, for an operator
	Warning   string     `json:"warning,omitempty"` // what this plan may cost
}

// Team is members that are told only of each other, and so share out all the
// queues of their topics among themselves. No two teams have the same subscriptions.
type Team struct {
	Members       []string       `json:"members"`       // their keys
	Subscriptions []Subscription `json:"subscriptions"` // in effect for all of them
	// Standby lists the topics on which the team is given nothing, because
	// another team's filter covers its own. The retry topic is never listed: a
	// team gets the retries of the topics that it reads.
	Standby []string `json:"standby,omitempty"`
}

// Refusal is a member that is given no queues.
type Refusal struct {
	Member string `json:"member"` // its key
	Reason string `json:"reason"`
}

// Conflict is something that the group's owners should put right.
type Conflict struct {
	Topic   string `json:"topic,omitempty"`
	Problem string `json:"problem"`
	Cure    string `json:"cure,omitempty"`
}
