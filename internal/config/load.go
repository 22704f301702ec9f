package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const (
	maxFileSize = 1 << 20
	maxDepth    = 32 // the TOML parser's work grows with the square of the depth
)

// Load reads and checks a broker.toml. If there is no such file, the error wraps fs.ErrNotExist.
func Load(path string) (*Config, error) {
	data, err := readAtMost(path, maxFileSize+1)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	c, err := Parse(string(data), filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c.File = filepath.Join(c.Dir, filepath.Base(path))
	return c, nil
}

func readAtMost(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

// Parse reads and checks the text of a broker.toml whose relative paths start at dir.
func Parse(text, dir string) (*Config, error) {
	text, err := clean([]byte(text))
	if err != nil {
		return nil, err
	}
	var tree map[string]any
	if _, err := toml.Decode(text, &tree); err != nil {
		return nil, syntaxError(text, err)
	}
	c := Default()
	if c.Dir, err = filepath.Abs(dir); err != nil {
		return nil, fmt.Errorf("find the configuration's directory: %w", err)
	}
	c.DataDir = filepath.Join(c.Dir, c.DataDir)
	if err := c.read(tree); err != nil {
		return nil, locate(text, err)
	}
	return c, nil
}

// clean turns a file as an editor saved it into UTF-8 with plain line ends.
func clean(data []byte) (string, error) {
	if len(data) > maxFileSize {
		return "", fmt.Errorf("the file is larger than the limit of %s", formatSize(maxFileSize))
	}
	if e := utf16Of(data); e != nil {
		var err error
		if data, err = e.NewDecoder().Bytes(data); err != nil {
			return "", fmt.Errorf("read the file as UTF-16: %w", err)
		}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(data), "\ufeff"))
	if strings.Contains(text, "\x00") {
		return "", errors.New("the file holds zero bytes, so it is not text that can be read; save it as UTF-8")
	}
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			return "", fmt.Errorf("line %d: the text is not UTF-8; save the file as UTF-8", i+1)
		}
	}
	if depth(text) > maxDepth {
		return "", fmt.Errorf("keys or values are nested deeper than the limit of %d", maxDepth)
	}
	return text, nil
}

// utf16Of recognises UTF-16 by its mark or, since TOML starts with ASCII, by a zero byte.
func utf16Of(data []byte) encoding.Encoding {
	switch {
	case len(data) < 2:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

var stringOrComment = regexp.MustCompile(`"""(?s:\\.|[^\\])*?"{3,5}|'''(?s:.)*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*`)

// depth is the most brackets that are open at once, or dots in one key.
func depth(text string) int {
	var open, dots, most int
	for _, c := range stringOrComment.ReplaceAllString(text, "") {
		switch c {
		case '[', '{':
			open++
		case ']', '}':
			open--
		case '.':
			dots++
		case '=', ',', '\n':
			dots = 0
		}
		most = max(most, open, dots)
	}
	return most
}
