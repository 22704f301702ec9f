package policypb

import (
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Text makes s fit for a string field: protobuf refuses a whole message that holds invalid UTF-8.
func Text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// Clip is Text, cut to MaxTextBytes.
func Clip(s string) string {
	if s = Text(s); len(s) <= MaxTextBytes {
		return s
	}
	end := MaxTextBytes - len("...")
	for !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + "..."
}

// Stamp converts a time, leaving the zero time unset.
func Stamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// Time is the inverse of Stamp. An invalid timestamp counts as unset.
func Time(t *timestamppb.Timestamp) time.Time {
	if !t.IsValid() {
		return time.Time{}
	}
	return t.AsTime()
}

// Map converts a repeated field. An empty one becomes nil.
func Map[A, B any](in []A, convert func(A) B) []B {
	if len(in) == 0 {
		return nil
	}
	out := make([]B, len(in))
	for i, a := range in {
		out[i] = convert(a)
	}
	return out
}
