package config

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 1 << 20
	maxDepth    = 32 // the TOML parser's work grows with the square of the depth
)

// Load reads and checks a broker.toml. If there is no such file, the error wraps fs.ErrNotExist.
func Load(path string) (*Config, error) { return LoadAs(path, "") }

// Reread loads c's file again, as the same node.
func (c *Config) Reread() (*Config, error) { return LoadAs(c.File, c.givenNode) }

// LoadAs is Load with node, unless that is empty, in place of replication.node.
func LoadAs(path, node string) (*Config, error) {
	data, err := readAtMost(path, maxFileSize+1)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	c, tree, err := parse(string(data), filepath.Dir(path), node)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c.File, c.tree = filepath.Join(c.Dir, filepath.Base(path)), tree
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

// ReadText reads a file that a person may have typed, as UTF-8 with plain line ends.
func ReadText(path string, limit int64) (string, error) {
	data, err := readAtMost(path, limit+1)
	if err != nil {
		return "", err
	} else if int64(len(data)) > limit {
		return "", fmt.Errorf("%s is larger than the limit of %s", path, FormatSize(limit))
	}
	text, err := decodeText(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Parse reads and checks the text of a broker.toml whose relative paths start at dir.
func Parse(text, dir string) (*Config, error) { return ParseAs(text, dir, "") }

// ParseAs is to Parse what LoadAs is to Load.
func ParseAs(text, dir, node string) (*Config, error) {
	c, _, err := parse(text, dir, node)
	return c, err
}

func parse(text, dir, node string) (*Config, map[string]any, error) {
	if len(text) > maxFileSize {
		return nil, nil, fmt.Errorf("the file is larger than the limit of %s", FormatSize(maxFileSize))
	}
	text, err := decodeText([]byte(text))
	if err != nil {
		return nil, nil, err
	}
	if depth(text) > maxDepth {
		return nil, nil, fmt.Errorf("keys or values are nested deeper than the limit of %d", maxDepth)
	}
	var tree map[string]any
	if _, err := toml.Decode(text, &tree); err != nil {
		return nil, nil, syntaxError(text, err)
	}
	c := Default()
	c.givenNode = node
	if c.Dir, err = filepath.Abs(dir); err != nil {
		return nil, nil, fmt.Errorf("find the configuration's directory: %w", err)
	}
	c.DataDir = filepath.Join(c.Dir, c.DataDir)
	if err := c.read(tree); err != nil {
		return nil, nil, locate(text, err)
	}
	return c, tree, nil
}

// decodeText turns a file into UTF-8 with plain line ends. Without a byte order mark, it must be UTF-8 already.
func decodeText(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", fmt.Errorf("line %d: the text is not UTF-8; save the file as UTF-8", i+1)
		}
	}
	return text, nil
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
