package when

import (
	"strings"
	"testing"
	"time"
)

var now = time.Date(2026, 2, 1, 12, 0, 0, 0, time.UTC)

func TestParse(t *testing.T) {
	paris, err := Zone("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"2h":                          "2026-02-01 11:00:00 +01:00",
		" 3 Days ago ":                "2026-01-29 13:00:00 +01:00",
		"-90m":                        "2026-02-01 11:30:00 +01:00",
		"Now":                         "2026-02-01 13:00:00 +01:00",
		"2026-01-31 09:00":            "2026-01-31 09:00:00 +01:00",
		"2026-07-31t09:00:30":         "2026-07-31 09:00:30 +02:00",
		"2026-01-31":                  "2026-01-31 00:00:00 +01:00",
		"20260131090000":              "2026-01-31 09:00:00 +01:00",
		"2026-01-31T09:00:00.5+08:00": "2026-01-31 09:00:00 +08:00",
		"2026-01-31 09:00 utc":        "2026-01-31 09:00:00 +00:00",
		"2026-10-25 02:30":            "twice; write 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00",
		"2026-03-29 02:30":            "skipped",
		"01/02/2026":                  Forms,
		"09:00":                       Forms,
		"2026-01-31 09:00 CST":        Forms,
		"2026-02-30":                  Forms,
		"1769850000":                  Forms,
		"+2h":                         Forms,
		"":                            Forms,
	} {
		at, err := Parse(text, now, paris)
		if err == nil && Format(at) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %s, %v; want %s", text, Format(at), err, want)
		}
	}
	if _, err := Zone("Mars/Olympus"); err == nil {
		t.Error("an unknown zone was accepted")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("2026-01-31T09:00:00+08:00")
	f.Add("2h ago")
	f.Fuzz(func(t *testing.T, text string) {
		if at, err := Parse(text, now, time.UTC); err == nil {
			if again, err := Parse(Format(at), now, time.UTC); err != nil || again.Unix() != at.Unix() {
				t.Errorf("%q is %v, which reads back as %v, %v", text, at, again, err)
			}
		}
	})
}
