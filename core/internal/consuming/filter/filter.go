// Package filter decides which messages a subscription wants: by a list of tags,
// or by an SQL92 condition on their properties.
//
// SQL92 means what it means to Apache RocketMQ, oddities included, so that a
// filter selects the same messages on both. There is one difference. Apache
// stops reading at the first word that does not fit, so it takes
// "a = 1 AND b LIKE 'x'" for "a = 1 AND b". Here that is an error.
package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/internal/message"
)

// Limits on an expression. They bound the work that it costs per message.
const (
	maxLength = 64 << 10 // bytes
	maxTags   = 1024     // distinct tags in a list
	maxNames  = 1024     // mentions of properties in a condition
	maxDepth  = 256      // brackets and operators around any one operand, AND and OR aside
)

// ErrInvalid is wrapped by every error from Tags and SQL.
var ErrInvalid = errors.New("invalid filter")

// Filter is a compiled expression. It is immutable. A nil *Filter takes everything.
type Filter struct {
	text      string
	tags      map[string]struct{}
	sorted    []string
	hashes    []uint32 // sorted
	condition node
}

var everything = &Filter{text: "*"}

// Tags compiles a list such as "a || b". An empty one, or "*", takes everything.
func Tags(expression string) (*Filter, error) {
	if err := checkLength(expression); err != nil {
		return nil, err
	}
	if trim(expression) == "" {
		return everything, nil
	}
	f := &Filter{tags: map[string]struct{}{}}
	for part := range strings.SplitSeq(expression, "||") {
		tag := trim(part)
		if _, seen := f.tags[tag]; seen || tag == "" {
			continue
		}
		if len(f.tags) == maxTags {
			return nil, fmt.Errorf("%w: it lists more than %d tags", ErrInvalid, maxTags)
		}
		f.tags[tag] = struct{}{}
		f.sorted = append(f.sorted, tag)
		f.hashes = append(f.hashes, message.TagHash([]byte(tag)))
	}
	slices.Sort(f.sorted)
	slices.Sort(f.hashes)
	switch f.text = strings.Join(f.sorted, " || "); f.text {
	case "":
		return nil, fmt.Errorf("%w: it has separators but no tag; use * to take everything", ErrInvalid)
	case "*":
		return everything, nil
	}
	return f, nil
}

// SQL compiles an SQL92 condition such as "region = 'eu' AND price > 100".
func SQL(expression string) (*Filter, error) {
	if err := checkLength(expression); err != nil {
		return nil, err
	}
	condition, err := parse(expression)
	if err != nil {
		return nil, err
	}
	return &Filter{text: expression, condition: condition}, nil
}

func checkLength(expression string) error {
	if len(expression) > maxLength {
		return fmt.Errorf("%w: it is %d bytes long, and the limit is %d", ErrInvalid, len(expression), maxLength)
	}
	return nil
}

// trim removes what Java's String.trim does: spaces and control characters.
func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return r <= ' ' })
}

// All reports whether f takes every message without looking at it.
func (f *Filter) All() bool { return f == nil || f.tags == nil && f.condition == nil }

// Tags returns the sorted, distinct tags of a tag list, and otherwise nil.
func (f *Filter) Tags() []string {
	if f == nil {
		return nil
	}
	return slices.Clone(f.sorted)
}

// SQL returns the text of an SQL92 condition, and otherwise "".
func (f *Filter) SQL() string {
	if f == nil || f.condition == nil {
		return ""
	}
	return f.text
}

// String returns "*", the tags in order as "a || b", or the SQL92 as it was given.
func (f *Filter) String() string {
	if f == nil {
		return "*"
	}
	return f.text
}

// Size is no less than the memory that f takes.
func (f *Filter) Size() int { return 512 + 32*len(f.String()) }

// MayMatch reports whether a message with this message.TagHash is worth reading.
// Hashes collide, so Match has the last word.
func (f *Filter) MayMatch(tagHash uint32) bool {
	if f == nil || f.tags == nil {
		return true
	}
	_, found := slices.BinarySearch(f.hashes, tagHash)
	return found
}

// Match reports whether f takes a message with these properties. A condition
// that is unknown, or that cannot be worked out, does not.
func (f *Filter) Match(p message.Properties) bool {
	switch {
	case f.All():
		return true
	case f.condition != nil:
		return f.condition.eval(p).is(true)
	}
	_, found := f.tags[string(p.Get(message.Tags))]
	return found
}
