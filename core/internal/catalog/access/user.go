// Package access decides who may do what: the users of the clients' ports and
// their rights, the admin port's tokens, and the broker's certificate.
package access

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/internal/message"
)

// Errors of this package wrap one of these.
var (
	ErrDenied  = errors.New("access denied")
	ErrInvalid = errors.New("invalid")
)

// Kind is what a rule is about.
type Kind string

// The kinds, by Apache RocketMQ's names.
const (
	Topic Kind = "Topic"
	Group Kind = "Group"
	Any   Kind = "Any"
)

// Rights is a set of things that may be done to a topic or group.
type Rights uint8

// The rights. Each of the first two implies Inspect. On a group, Subscribe is the right to be a member.
const (
	Publish Rights = 1 << iota
	Subscribe
	Inspect
)

// Rule allows or denies rights on the names that match a pattern of path.Match.
type Rule struct {
	Kind    Kind           `json:"kind"`
	Pattern string         `json:"pattern"`
	Rights  Rights         `json:"rights"`
	Deny    bool           `json:"deny,omitempty"`
	Sources []netip.Prefix `json:"sources,omitempty"` // if any, the rule holds only for clients there
}

// User is who signs with an access key. A User in a List never changes.
type User struct {
	Name     string `json:"name"`
	Secret   string `json:"secret"`
	Admin    bool   `json:"admin,omitempty"`
	Disabled bool   `json:"disabled,omitempty"`
	Rules    []Rule `json:"rules,omitempty"`
}

// String keeps the secret out of whatever prints a User.
func (u *User) String() string { return u.Name }

// Caller is a user at an address.
type Caller struct {
	*User
	From netip.Addr
}

// Administer returns an error unless the caller is an administrator.
func (c Caller) Administer() error {
	if !c.Admin {
		return fmt.Errorf("%w: user %s may not administer the broker", ErrDenied, c.Name)
	}
	return nil
}

// Topic returns an error unless the caller has a right on a topic. A retry or
// dead-letter topic belongs to its group, whatever the rules on topics say.
func (c Caller) Topic(right Rights, name string) error {
	for _, prefix := range [...]string{message.RetryPrefix, message.DeadLetterPrefix} {
		if group, ok := strings.CutPrefix(name, prefix); ok {
			if right == Publish {
				right = Subscribe
			}
			return c.Group(right, group)
		}
	}
	if c.may(Topic, right, name) {
		return nil
	}
	verb := map[Rights]string{Publish: "publish to", Subscribe: "subscribe to", Inspect: "inspect"}[right]
	return fmt.Errorf("%w: user %s may not %s topic %.150q", ErrDenied, c.Name, verb, name)
}

// Group returns an error unless the caller has a right on a consumer group.
func (c Caller) Group(right Rights, name string) error {
	if c.may(Group, right, name) {
		return nil
	}
	return fmt.Errorf("%w: user %s may not use group %.150q", ErrDenied, c.Name, name)
}

// may needs a rule that allows, and none that denies.
func (c Caller) may(kind Kind, right Rights, name string) (allowed bool) {
	if c.Admin {
		return true
	}
	if len(name) > message.MaxTopicLength { // no such name exists, and matching it would take long
		return false
	}
	for i := range c.Rules {
		r := &c.Rules[i]
		covers := r.Rights&right != 0 || right == Inspect && !r.Deny
		if covers && (r.Kind == kind || r.Kind == Any) && r.matches(name, c.From) {
			if r.Deny {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

func (r *Rule) matches(name string, from netip.Addr) bool {
	if ok, _ := path.Match(r.Pattern, name); !ok { // patterns are checked when they are set
		return false
	}
	return len(r.Sources) == 0 || slices.ContainsFunc(r.Sources, func(p netip.Prefix) bool { return p.Contains(from.WithZone("")) })
}

// SameResource reports whether two rules are about the same names.
func (r *Rule) SameResource(other Rule) bool {
	return r.Kind == other.Kind && r.Pattern == other.Pattern
}
