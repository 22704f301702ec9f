package pluginapi

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidemarkmq/tidemark/internal/config"
	"github.com/tidemarkmq/tidemark/internal/suggest"
)

// decodeOption sets dst from raw. It never writes through a pointer, slice or
// map that dst held, since those belong to the plugin's defaults. It descends
// only as far as dst's type does.
func decodeOption(path string, raw json.RawMessage, dst reflect.Value) error {
	wrong := func(want string) error {
		if path == "" {
			return fmt.Errorf("the options must be %s", want)
		}
		return fmt.Errorf("option %s: %.80s is not %s", path, raw, want)
	}
	var text string
	isText := json.Unmarshal(raw, &text) == nil
	switch target := dst.Addr().Interface().(type) {
	case *time.Duration:
		if !isText {
			return wrong(`a duration with its unit, such as "30m" or "3d"`)
		}
		var err error
		*target, err = config.ParseDuration(text)
		return inOption(path, err)
	case *time.Time:
		t, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1))
		if err != nil {
			return wrong("a date, a time and a time zone, such as 2026-01-31T09:00:00Z or 2026-01-31T09:00:00+08:00")
		}
		*target = t
		return nil
	case encoding.TextUnmarshaler:
		if !isText {
			return wrong("text in quotes")
		}
		dst.SetZero()
		return inOption(path, target.UnmarshalText([]byte(text)))
	}

	switch dst.Kind() {
	case reflect.Pointer:
		fresh := reflect.New(dst.Type().Elem())
		if !dst.IsNil() {
			fresh.Elem().Set(dst.Elem())
		}
		dst.Set(fresh)
		return decodeOption(path, raw, fresh.Elem())
	case reflect.Slice:
		var items []json.RawMessage
		if json.Unmarshal(raw, &items) != nil {
			return wrong("a list")
		}
		dst.Set(reflect.MakeSlice(dst.Type(), len(items), len(items)))
		for i, item := range items {
			if err := decodeOption(fmt.Sprintf("%s[%d]", path, i), item, dst.Index(i)); err != nil {
				return err
			}
		}
		return nil
	case reflect.Struct, reflect.Map:
		var table map[string]json.RawMessage
		if json.Unmarshal(raw, &table) != nil {
			return wrong("a table")
		}
		if dst.Kind() == reflect.Map {
			return decodeMap(path, table, dst)
		}
		return decodeStruct(path, table, dst)
	}
	dst.SetZero()
	if json.Unmarshal(raw, dst.Addr().Interface()) != nil {
		return wrong(describeType(dst))
	}
	return nil
}

func decodeStruct(path string, table map[string]json.RawMessage, dst reflect.Value) error {
	fields := map[string]reflect.Value{}
	collectFields(dst, fields)
	given := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		name := strings.ToLower(key)
		field, known := fields[name]
		if !known {
			hint := suggest.Hint(key, slices.Sorted(maps.Keys(fields)))
			if hint == "" {
				hint = "the plugin takes none"
			}
			return fmt.Errorf("unknown option %.80q; %s", subkey(path, key), hint)
		}
		if other, twice := given[name]; twice {
			return fmt.Errorf("option %s is given twice, as %q and %q", subkey(path, name), other, key)
		}
		given[name] = key
		if err := decodeOption(subkey(path, name), table[key], field); err != nil {
			return err
		}
	}
	return nil
}

// collectFields names a struct's settable fields. Those of an embedded struct count as its own.
func collectFields(v reflect.Value, into map[string]reflect.Value) {
	for i := range v.NumField() {
		field := v.Type().Field(i)
		switch tag := field.Tag.Get("option"); {
		case field.Anonymous && field.Type.Kind() == reflect.Struct && tag == "":
			collectFields(v.Field(i), into)
		case !field.IsExported(), tag == "-":
		case tag != "":
			into[strings.ToLower(tag)] = v.Field(i)
		default:
			into[snakeCase(field.Name)] = v.Field(i)
		}
	}
}

func decodeMap(path string, table map[string]json.RawMessage, dst reflect.Value) error {
	if dst.Type().Key().Kind() != reflect.String {
		return inOption(path, errors.New("the plugin declares a map whose keys are not strings"))
	}
	dst.Set(reflect.MakeMapWithSize(dst.Type(), len(table)))
	for _, key := range slices.Sorted(maps.Keys(table)) {
		value := reflect.New(dst.Type().Elem()).Elem()
		if err := decodeOption(subkey(path, key), table[key], value); err != nil {
			return err
		}
		dst.SetMapIndex(reflect.ValueOf(key).Convert(dst.Type().Key()), value)
	}
	return nil
}

func describeType(v reflect.Value) string {
	switch {
	case v.Kind() == reflect.Bool:
		return "true or false"
	case v.Kind() == reflect.String:
		return "text in quotes"
	case v.CanInt(), v.CanUint():
		return "a whole number in the range of " + v.Kind().String()
	case v.CanFloat():
		return "a number"
	}
	return "of type " + v.Type().String()
}

// snakeCase turns MaxReplay into max_replay, and BaseURLPath into base_url_path.
func snakeCase(name string) string {
	var b strings.Builder
	letters := []rune(name)
	for i, r := range letters {
		if i > 0 && unicode.IsUpper(r) && (!unicode.IsUpper(letters[i-1]) || i+1 < len(letters) && unicode.IsLower(letters[i+1])) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

func subkey(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func inOption(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("option %s: %w", path, err)
}
