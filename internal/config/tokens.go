package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	maxTokens    = 1000
	maxTokenName = 64
)

// Role is what a token of the admin port may do.
type Role string

// The roles. Each may do all that those before it may.
const (
	RoleMetrics Role = "metrics"
	RoleRead    Role = "read"
	RoleOperate Role = "operate"
	RoleAdmin   Role = "admin"
)

var roles = []Role{RoleMetrics, RoleRead, RoleOperate, RoleAdmin}

// Includes reports whether r may do all that other may. What is not a role includes nothing, and is included in none.
func (r Role) Includes(other Role) bool {
	needed := slices.Index(roles, other)
	return needed >= 0 && slices.Index(roles, r) >= needed
}

// NamedToken is an [admin.token.NAME].
type NamedToken struct {
	Secret Secret
	Role   Role
	// A token that is Scoped has only the names that these patterns of path.Match cover.
	Scoped         bool
	Groups, Topics []string
}

func (t *NamedToken) keys(dir string) keys {
	scope := func(dst *[]string) setter {
		return func(value any) error {
			t.Scoped = true
			return patterns(dst)(value)
		}
	}
	return keys{
		"token_file": filePath(&t.Secret.File, dir, required),
		"token_env":  variable(&t.Secret.Env),
		"role":       choice((*string)(&t.Role), string(RoleMetrics), string(RoleRead), string(RoleOperate), string(RoleAdmin)),
		"groups":     scope(&t.Groups),
		"topics":     scope(&t.Topics),
	}
}

func (t *NamedToken) check() error {
	switch {
	case (t.Secret.File == "") == (t.Secret.Env == ""):
		return errors.New("give either token_file or token_env")
	case t.Role == "":
		return errors.New("give it a role: metrics, read, operate or admin")
	case t.Scoped && t.Role == RoleAdmin:
		return errors.New(`the role admin is for the whole broker, and takes no groups or topics; for a team, use role = "operate"`)
	case t.Scoped && len(t.Groups)+len(t.Topics) == 0:
		return errors.New("its groups and topics are empty, so it could see nothing; for the whole broker, leave both out")
	}
	return nil
}

func (c *Config) readTokens(value any) error {
	const expected = "expected a table named after the token, such as [admin.token.prometheus]"
	if _, ok := value.(map[string]any); !ok { // the value is not repeated, since it may be the secret itself
		return errors.New(expected + "; a token itself goes in the file that token_file names")
	}
	c.NamedTokens = map[string]NamedToken{}
	return eachKey(value, func(name string, value any) error {
		if _, ok := value.(map[string]any); !ok {
			return errors.New(expected)
		}
		if !userName.MatchString(name) || len(name) > maxTokenName {
			return fmt.Errorf("a token's name is 1 to %d letters, digits and _.@-", maxTokenName)
		}
		var t NamedToken
		if err := cmp.Or(t.keys(c.Dir).read("", value), t.check()); err != nil {
			return err
		}
		if c.NamedTokens[name] = t; len(c.NamedTokens) > maxTokens {
			return fmt.Errorf("the limit is %d tokens", maxTokens)
		}
		return nil
	})
}

// ReadToken is Read for a secret that is sent in an HTTP header.
func (s Secret) ReadToken() (string, error) {
	token, err := s.Read()
	if strings.ContainsFunc(token, func(c rune) bool { return c > '~' }) {
		return "", errors.New("an HTTP header can carry only ASCII")
	}
	return token, err
}
