// Package when reads a moment as people type it, and refuses one that could mean two.
package when

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // zones must work in a container that has none

	"github.com/tidemarkmq/tidemark/internal/config"
)

// Forms lists what Parse reads, to end an error with.
const Forms = `2h (that long ago), now, "2026-01-31 09:00", 2026-01-31T09:00:00+08:00 or 20260131090000`

var (
	zoned = []string{
		"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04Z07:00", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04 Z07:00",
		"2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05 Z0700", "2006-01-02 15:04 Z0700",
	}
	local = []string{"2006-1-2 15:04:05", "2006-1-2 15:04", "2006-1-2", "20060102150405"}
)

// Parse reads a time, or a span before now. A time that names no zone is in zone.
func Parse(text string, now time.Time, zone *time.Location) (time.Time, error) {
	s := strings.ToUpper(strings.Join(strings.Fields(text), " "))
	if s == "NOW" {
		return now.In(zone), nil
	}
	if len(s) > 10 && s[10] == 'T' {
		s = s[:10] + " " + s[11:]
	}
	if rest, ok := strings.CutSuffix(s, " UTC"); ok {
		s = rest + "Z"
	}
	for _, layout := range zoned {
		if t, err := time.Parse(layout, s); err == nil {
			return t, nil
		}
	}
	for _, layout := range local {
		if wall, err := time.Parse(layout, s); err == nil {
			return inZone(text, wall, zone)
		}
	}
	span := strings.ToLower(strings.TrimPrefix(strings.TrimSuffix(s, " AGO"), "-"))
	if d, err := config.ParseDuration(span); err == nil && d >= 0 && !strings.HasPrefix(span, "+") {
		return now.Add(-d).In(zone), nil
	}
	return time.Time{}, fmt.Errorf("%.60q is not a time, or could mean several; write %s", text, Forms)
}

// inZone finds when a zone's clocks showed wall. Around a change of its offset, that may be twice or never.
func inZone(text string, wall time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, around := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(around).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, then := t.Zone(); then == offset && (found == nil || !found[0].Equal(t)) {
			found = append(found, t)
		}
	}
	switch len(found) {
	case 0:
		return time.Time{}, fmt.Errorf("clocks in %s skipped %.60q; give the offset, as in %s", zone, text, wall.In(zone).Format(time.RFC3339))
	case 2:
		return time.Time{}, fmt.Errorf("clocks in %s showed %.60q twice; write %s or %s",
			zone, text, found[0].Format(time.RFC3339), found[1].Format(time.RFC3339))
	}
	return found[0], nil
}

// Zone reads a zone's name, or an offset from UTC. The empty name is this machine's zone.
func Zone(name string) (*time.Location, error) {
	switch name = strings.TrimSpace(name); strings.ToUpper(name) {
	case "":
		return time.Local, nil
	case "UTC":
		return time.UTC, nil
	}
	if t, err := time.Parse("Z07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	if zone, err := time.LoadLocation(name); err == nil {
		return zone, nil
	}
	return nil, fmt.Errorf("%.60q is not a time zone; write UTC, Asia/Shanghai or +08:00", name)
}

// Format shows a time with its zone, in a form that Parse reads back.
func Format(t time.Time) string { return t.Format("2006-01-02 15:04:05 -07:00") }
