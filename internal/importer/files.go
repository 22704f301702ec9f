package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidemarkmq/tidemark/internal/remoteadmin"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// maxFileSize is room for some 400,000 topics.
const maxFileSize = 128 << 20

var fileNames = []string{"topics.json", "subscriptionGroup.json", "consumerOffset.json"}

// FromFiles reads Apache's topics.json, subscriptionGroup.json and consumerOffset.json, under
// any names, or the directories that hold them. Each file of topics stands for one broker.
func FromFiles(paths []string) (*Source, error) {
	s := newSource()
	var read []os.FileInfo
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			info, err := os.Stat(file)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(read, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
				continue
			}
			read = append(read, info)
			data, err := readFile(file)
			if err == nil {
				err = s.addFile(file, data)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
		}
	}
	s.pop = remoteadmin.PopByRetries(s.topics, s.groups)
	if s.readers == nil && len(s.groups) > 0 {
		s.note("Without consumerOffset.json it is not known which group reads what, so each imported group starts at the beginning of any imported topic.")
	}
	s.note("Files name no users, and show a POP or gRPC group only if it has a retry topic.")
	return s, nil
}

// filesAt takes a file, or Apache's store directory, or the config directory in that.
func filesAt(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	for _, dir := range []string{path, filepath.Join(path, "config")} {
		var found []string
		for _, name := range fileNames {
			if _, err := os.Stat(filepath.Join(dir, name)); !errors.Is(err, os.ErrNotExist) {
				found = append(found, filepath.Join(dir, name))
			}
		}
		if len(found) > 0 {
			return found, nil
		}
	}
	return nil, fmt.Errorf("%s holds none of %s", path, strings.Join(fileNames, ", "))
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err == nil && len(data) > maxFileSize {
		err = fmt.Errorf("the file is larger than the limit of %d MiB", maxFileSize>>20)
	}
	return data, err
}

// bareKey is a queue's number as consumerOffset.json has it.
var bareKey = regexp.MustCompile(`([{,]\s*)(\d+)(\s*:)`)

func (s *Source) addFile(path string, data []byte) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	switch {
	case err != nil:
		return err
	case len(bytes.TrimSpace(data)) == 0:
		return errors.New("the file is empty; Apache keeps its last version beside it, as .bak")
	case bytes.IndexByte(data, 0) >= 0:
		return fmt.Errorf("%s: a zero byte, so the file is damaged or is not UTF-8", place(data, bytes.IndexByte(data, 0)))
	case !json.Valid(data):
		data = bareKey.ReplaceAll(data, []byte(`$1"$2"$3`))
	}
	var file struct {
		Topics    map[string]json.RawMessage `json:"topicConfigTable"`
		Groups    map[string]json.RawMessage `json:"subscriptionGroupTable"`
		Forbidden map[string]map[string]int  `json:"forbiddenTable"`
		Offsets   map[string]json.RawMessage `json:"offsetTable"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return explain(data, 0, err)
	}
	if file.Topics == nil && file.Groups == nil && file.Offsets == nil {
		return fmt.Errorf("it has no topicConfigTable, subscriptionGroupTable or offsetTable, so it is none of Apache's %s", strings.Join(fileNames, ", "))
	}
	topics, err := entries(data, "topic", file.Topics, readTopic)
	if err != nil {
		return err
	}
	groups, err := entries(data, "group", file.Groups, func(name string, entry json.RawMessage) (remoteadmin.Group, error) {
		g, err := remoteadmin.ReadGroup(entry)
		if err == nil && g.Name != name && g.Name != "" {
			err = fmt.Errorf("its groupName is %.150q", g.Name)
		} else if err == nil && g.RetryQueues < 0 {
			err = errors.New("its retryQueueNums is negative")
		}
		g.Name, g.Forbidden = name, len(file.Forbidden[name]) > 0
		return g, err
	})
	if err != nil {
		return err
	}
	readers, err := entries(data, "offsets", file.Offsets, func(key string, _ json.RawMessage) ([2]string, error) {
		topic, group, ok := strings.Cut(key, "@")
		if !ok {
			return [2]string{}, errors.New("the name should be TOPIC@GROUP")
		}
		return [2]string{topic, group}, nil
	})
	if err != nil {
		return err
	}
	s.addTopics(topics)
	s.addGroups(path, groups)
	if file.Offsets != nil && s.readers == nil {
		s.readers = map[string][]string{}
	}
	for _, r := range readers {
		s.readers[r[0]] = append(s.readers[r[0]], r[1])
	}
	return nil
}

func readTopic(name string, entry json.RawMessage) (remoteadmin.Topic, error) {
	const absent = -1 << 31
	t := remoteadmin.Topic{Name: name, ReadQueues: absent, WriteQueues: absent, Perm: absent}
	switch err := json.Unmarshal(entry, &t); {
	case err != nil:
		return t, err
	case t.Name != name:
		return t, fmt.Errorf("its topicName is %.150q", t.Name)
	case min(t.ReadQueues, t.WriteQueues, t.Perm) < 0 || max(t.ReadQueues, t.WriteQueues) >= -absent:
		return t, errors.New("it needs readQueueNums, writeQueueNums and perm, as numbers from 0 up")
	case t.Perm > 8|remoting.PermRead|remoting.PermWrite|remoting.PermInherit:
		return t, fmt.Errorf("its perm is %d; that is 2 (write), 4 (read) or 6 (both)", t.Perm)
	}
	return t, nil
}

// entries reads each object of a table, and gives an error the place of its entry in data.
func entries[T any](data []byte, what string, table map[string]json.RawMessage, read func(string, json.RawMessage) (T, error)) (map[string]T, error) {
	all := make(map[string]T, len(table))
	for _, name := range slices.Sorted(maps.Keys(table)) {
		entry, err := table[name], errors.New("it should be an object")
		if entry[0] == '{' {
			all[name], err = read(name, entry)
		}
		if err != nil {
			at := max(bytes.Index(data, []byte(`"`+name+`"`)), 0)
			at += max(bytes.Index(data[at:], entry), 0)
			return nil, fmt.Errorf("%w (%s %.150q)", explain(data, at, err), what, name)
		}
	}
	return all, nil
}

// explain puts in words what is wrong with the JSON that begins at data[at].
func explain(data []byte, at int, err error) error {
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		if strings.Contains(e.Error(), "unexpected end") {
			return fmt.Errorf("%s: the file is cut short; Apache keeps its last version beside it, as .bak", place(data, len(data)))
		}
		return fmt.Errorf("%s: this is not JSON: %w", place(data, at+int(e.Offset)-1), err)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := e.Field[strings.LastIndexByte(e.Field, '.')+1:]
		if field == "" {
			field = "the file"
		}
		wanted, known := map[string]string{"int": "a whole number", "bool": "true or false", "string": "text"}[e.Type.Kind().String()]
		if !known {
			wanted = "an object"
		}
		return fmt.Errorf("%s: %s should be %s, and is a JSON %.40s", place(data, at+int(e.Offset)-1), field, wanted, e.Value)
	}
	return fmt.Errorf("%s: %w", place(data, at), err)
}

func place(data []byte, at int) string {
	before := data[:min(max(at, 0), len(data))]
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte{'\n'})+1, column)
}
