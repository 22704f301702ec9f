package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// command resolves a program that is given by a path. A bare name is left to
// be found in PATH, and arguments are left alone: the plugin runs in dir.
func command(dst *[]string, dir string) setter {
	return func(value any) error {
		const want = `the program and its arguments, as in ["python3", "policy.py"]`
		list, _ := value.([]any)
		if s, ok := value.(string); ok && len(strings.Fields(s)) == 1 {
			list = []any{s}
		}
		var words []string
		for _, item := range list {
			s, ok := item.(string)
			if !ok || strings.Contains(s, "\x00") {
				return wrongType(item, "text in quotes")
			}
			words = append(words, s)
		}
		if len(words) == 0 || strings.TrimSpace(words[0]) == "" {
			return wrongType(value, want)
		}
		var err error
		if words[0] = strings.TrimSpace(words[0]); strings.ContainsRune(words[0], os.PathSeparator) {
			words[0], err = resolvePath(dir, words[0])
		}
		*dst = words
		return err
	}
}

// A checksum may be pasted with the label or the file name that a tool printed.
var sha256Text = regexp.MustCompile(`^(?:sha256:)?([0-9a-f]{64})(?:\s.*)?$`)

// checksum refuses an empty text, so that a template's unset variable cannot switch the check off.
func checksum(dst *string) setter {
	return text(dst, required, func(s string) (string, error) {
		m := sha256Text.FindStringSubmatch(strings.ToLower(s))
		if m == nil {
			return "", fmt.Errorf("%.80q is not a SHA-256 checksum, which is 64 hexadecimal digits", s)
		}
		return m[1], nil
	})
}

func options(dst *map[string]any) setter {
	return func(value any) error {
		table, ok := value.(map[string]any)
		if !ok {
			return wrongType(value, `a table, as in { lookback = "1h" }`)
		}
		*dst = table
		return checkOption(table)
	}
}

// checkOption refuses what JSON cannot carry, or would carry with a guess.
func checkOption(value any) error {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if err := checkOption(value[key]); err != nil {
				return under(key, err)
			}
		}
	case []map[string]any:
		return checkOptions(value)
	case []any:
		return checkOptions(value)
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return wrongType(value, "a finite number")
		}
	case time.Time:
		// The parser marks a time that has no offset with a zone of its own.
		if strings.HasSuffix(value.Location().String(), "-local") {
			return errors.New("give a date, a time and a time zone, as in 2026-01-31T09:00:00Z or 2026-01-31T09:00:00+08:00")
		}
		_, err := value.MarshalJSON()
		return err
	}
	return nil
}

func checkOptions[T any](list []T) error {
	for _, item := range list {
		if err := checkOption(item); err != nil {
			return err
		}
	}
	return nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func environment(dst *map[string]string) setter {
	return func(value any) error {
		table, ok := value.(map[string]any)
		if !ok {
			return wrongType(value, `a table, as in { TZ = "UTC" }`)
		}
		*dst = map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(table)) {
			if !variableName.MatchString(name) {
				return under(name, errors.New("a variable's name is letters, digits and _"))
			}
			switch value := table[name].(type) {
			case string, int64, bool:
				if (*dst)[name] = fmt.Sprint(value); strings.Contains((*dst)[name], "\x00") {
					return under(name, errors.New("a variable cannot hold a zero byte"))
				}
			default:
				return under(name, wrongType(value, "text in quotes"))
			}
		}
		return nil
	}
}
