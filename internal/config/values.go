package config

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/internal/pattern"
	"github.com/tidemarkmq/tidemark/internal/suggest"
)

// presence says whether a text may be empty.
type presence bool

const (
	required presence = true
	optional presence = false
)

func wrongType(value any, want string) error {
	got := fmt.Sprint(value)
	switch value := value.(type) {
	case string:
		got = fmt.Sprintf("%.80q", value)
	case map[string]any:
		got = "a table"
	case []any:
		got = "a list"
	case []map[string]any:
		got = "a list of tables"
	case time.Time:
		got = "a date or time"
	}
	return fmt.Errorf("expected %s, but found %s", want, got)
}

// text makes a setter from a parser of trimmed text. An optional key that is
// empty keeps its default.
func text[T any](dst *T, need presence, parse func(string) (T, error)) setter {
	return func(value any) error {
		s, ok := value.(string)
		if !ok {
			return wrongType(value, "text in quotes")
		}
		if s = strings.TrimSpace(s); s == "" {
			if need == required {
				return errors.New("it cannot be empty")
			}
			return nil
		}
		var err error
		*dst, err = parse(s)
		return err
	}
}

func word(dst *string, need presence) setter {
	return text(dst, need, func(s string) (string, error) { return s, nil })
}

func oneOf(s string, valid ...string) (string, error) {
	if lower := strings.ToLower(s); slices.Contains(valid, lower) {
		return lower, nil
	}
	return "", fmt.Errorf("unknown value %.80q; %s", s, suggest.Hint(s, valid))
}

func choice(dst *string, valid ...string) setter {
	return text(dst, required, func(s string) (string, error) { return oneOf(s, valid...) })
}

func protocol(dst *string) setter {
	return text(dst, optional, func(s string) (string, error) {
		if strings.EqualFold(s, "http/protobuf") { // as the OTEL_* variables spell it
			return ProtocolHTTP, nil
		}
		return oneOf(s, ProtocolHTTP, ProtocolGRPC)
	})
}

func level(dst *slog.Level) setter {
	return text(dst, required, func(s string) (l slog.Level, err error) {
		if strings.EqualFold(s, "warning") {
			return slog.LevelWarn, nil
		}
		if s, err = oneOf(s, "debug", "info", "warn", "error"); err == nil {
			err = l.UnmarshalText([]byte(s))
		}
		return l, err
	})
}

var clusterName = regexp.MustCompile(`^[A-Za-z0-9_.%|-]{1,127}$`)

func name(dst *string) setter {
	return text(dst, required, func(s string) (string, error) {
		if !clusterName.MatchString(s) {
			return "", fmt.Errorf("%.80q is not a name; use up to 127 letters, digits and _.%%|-", s)
		}
		return s, nil
	})
}

func namePattern(dst *string, of string) setter {
	return text(dst, required, func(s string) (string, error) {
		return s, pattern.Check(s, of)
	})
}

func filePath(dst *string, dir string, need presence) setter {
	return text(dst, need, func(s string) (string, error) { return resolvePath(dir, s) })
}

func resolvePath(dir, s string) (string, error) {
	if strings.ContainsFunc(s, func(c rune) bool { return c < ' ' }) {
		return "", fmt.Errorf("%.80q holds a control character; write a path with / between its parts", s)
	}
	if strings.HasPrefix(s, "$") {
		return "", fmt.Errorf("%.80q: variables are not expanded; write the path out", s)
	}
	if s == "~" || strings.HasPrefix(s, "~/") {
		home, err := os.UserHomeDir()
		return filepath.Join(home, s[1:]), err
	}
	if filepath.IsAbs(s) {
		return filepath.Clean(s), nil
	}
	return filepath.Join(dir, s), nil
}

func boolean(dst *bool) setter {
	return func(value any) error {
		switch strings.ToLower(strings.TrimSpace(fmt.Sprint(value))) {
		case "true", "yes", "on", "1":
			*dst = true
		case "false", "no", "off", "0":
			*dst = false
		default:
			return wrongType(value, "true or false")
		}
		return nil
	}
}

func integer(dst *int, least, most int) setter {
	return func(value any) error {
		digits := fmt.Sprint(value)
		if f, ok := value.(float64); ok {
			if f < 1000 { // 100.000 may well mean a hundred thousand
				return wrongType(value, "a whole number with no point in it")
			}
			digits = strconv.FormatFloat(f, 'f', -1, 64)
		}
		n, err := strconv.Atoi(strings.TrimSpace(digits))
		if err != nil {
			return wrongType(value, "a whole number")
		}
		*dst = n
		return within(n, least, most, strconv.Itoa)
	}
}

func within[T ~int | ~int64](n, least, most T, format func(T) string) error {
	if n < least || n > most {
		return fmt.Errorf("%s is out of range; give %s to %s", format(n), format(least), format(most))
	}
	return nil
}

// texts reads a list of texts, or one alone.
func texts(value any, wanted string) ([]string, error) {
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	list := make([]string, len(items))
	for i, item := range items {
		if list[i], ok = item.(string); !ok {
			return nil, wrongType(item, wanted)
		}
	}
	return list, nil
}
