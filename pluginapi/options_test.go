package pluginapi

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

type shared struct{ Force bool }

type testOptions struct {
	shared
	BaseURLPath string
	Renamed     int8 `option:"level"`
	Hidden      int  `option:"-"`
	At          *time.Time
	Limit       *int64
	Ages        map[string]time.Duration
	Rules       []struct{ Wait time.Duration }
}

func decodeTestOptions(defaults testOptions, raw string) (got testOptions, err error) {
	_, err = Define("p", "", defaults, func(o testOptions) (Policy, error) { got = o; return Policy{}, nil }).configure([]byte(raw))
	return got, err
}

func TestOptionsLeaveTheDefaultsAlone(t *testing.T) {
	defaults := func() testOptions {
		return testOptions{BaseURLPath: "/", Limit: new(int64(5)), Ages: map[string]time.Duration{"old": 1}, Rules: []struct{ Wait time.Duration }{{1}}}
	}
	given := defaults()
	got, err := decodeTestOptions(given, `{"FORCE":true, "level":3, "limit":9007199254740993, "at":"2026-01-31 09:00:00z",
		"ages":{"Orders":"1.5d"}, "rules":[{"wait":"90 s"}]}`)
	want := testOptions{
		shared: shared{true}, BaseURLPath: "/", Renamed: 3, Limit: new(int64(9007199254740993)), At: new(time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)),
		Ages: map[string]time.Duration{"Orders": 36 * time.Hour}, Rules: []struct{ Wait time.Duration }{{90 * time.Second}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	if !reflect.DeepEqual(given, defaults()) {
		t.Errorf("the defaults became %+v", given)
	}
}

var badOptions = map[string]string{
	`{"base_url_pth":""}`:          `did you mean "base_url_path"?`,
	`{"hidden":1}`:                 `unknown option "hidden"`,
	`{"rules":[{"wiat":"1s"}]}`:    `unknown option "rules[0].wiat"`,
	`{"ages":{"a":30}}`:            "option ages.a: 30 is not a duration with its unit",
	`{"ages":{"a":"soon"}}`:        `option ages.a: "soon" is not a duration`,
	`{"at":"2026-01-31 09:00:00"}`: "a time zone",
	`{"level":300}`:                "option level: 300 is not a whole number",
	`{"force":"yes"}`:              "true or false",
	`{"force":true,"Force":false}`: "given twice",
	`{"rules":{}}`:                 "not a list",
	`[]`:                           "must be a table",
}

func TestBadOptionsNameTheirCause(t *testing.T) {
	for raw, want := range badOptions {
		if _, err := decodeTestOptions(testOptions{}, raw); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", raw, err, want)
		}
	}
}

func FuzzOptions(f *testing.F) {
	for raw := range badOptions {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		if got, _ := decodeTestOptions(testOptions{}, raw); got.Hidden != 0 {
			t.Errorf("%q set a field that is not an option", raw)
		}
	})
}
