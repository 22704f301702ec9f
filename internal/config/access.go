package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"unicode"
)

// Limits of the access list, whether it comes from the file or from mqadmin.
const (
	MaxUsers      = 10_000
	MaxUserRules  = 1000
	MaxSecretSize = 4096
)

// TokenVariable holds the admin port's token, unless the configuration names another source.
const TokenVariable = "TIDEMARK_ADMIN_TOKEN"

// ACL says who may use the clients' ports.
type ACL struct {
	Enabled    bool
	Users      map[string]User // by access key
	OpenRoutes bool            // anybody may look a route up
	SealingKey Secret          // for stored users' passwords; see ReadSealingKeys
	Quotas     Quotas

	Explicit bool // the file sets Enabled itself, so a reload may switch it off
}

// User is an access key's secret and rights. The lists hold patterns of path.Match.
type User struct {
	Secret             Secret
	Admin              bool
	Publish, Subscribe []string // topics
	Groups             []string

	quota Quota // see ACL.Quotas
}

// The values of TLS.Clients.
const (
	TLSOff        = "off"
	TLSPermissive = "permissive"
	TLSEnforcing  = "enforcing"
)

// TLS is the broker's certificate, and where it is used. Without one the rest has no effect.
type TLS struct {
	CertFile, KeyFile string
	Clients           string
	Admin             bool
}

// Secret says where a secret is kept. A Config never holds the secret itself, so
// it can be printed, and a command reads only the secret that it needs.
type Secret struct{ File, Env string }

// Read returns the secret without the blanks around it, or "" if s names no source.
// Its errors quote neither the secret nor the variable, in case the two were mixed up.
func (s Secret) Read() (string, error) {
	if s == (Secret{}) {
		return "", nil
	}
	source, text, err := s.text()
	if err != nil {
		return "", err
	}
	switch text = strings.TrimSpace(text); {
	case text == "":
		return "", fmt.Errorf("%s holds no secret", source)
	case len(text) > MaxSecretSize || strings.ContainsFunc(text, unicode.IsControl):
		return "", fmt.Errorf("%s should hold one line of up to %d bytes", source, MaxSecretSize)
	}
	return text, nil
}

const maxSecretFile = 4 * MaxSecretSize

// text gives all that s holds, and what to call it.
func (s Secret) text() (source, text string, err error) {
	if s.File == "" {
		return "the environment variable", os.Getenv(s.Env), nil
	}
	text, err = ReadText(s.File, maxSecretFile)
	return s.File, text, err
}

// ReadToken returns the admin port's token, or "" if it has none.
func (c *Config) ReadToken() (string, error) {
	source := c.Token
	if source == (Secret{}) && os.Getenv(TokenVariable) != "" {
		source.Env = TokenVariable
	}
	token, err := source.ReadToken()
	if err != nil {
		return "", fmt.Errorf("the admin token: %w", err)
	}
	return token, nil
}

var (
	userName       = regexp.MustCompile(`^[A-Za-z0-9_.@-]{1,128}$`)
	secretVariable = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// CheckUserName says what is wrong with an access key, if anything.
func CheckUserName(name string) error {
	if !userName.MatchString(name) {
		return errors.New("a user's name is 1 to 128 letters, digits and _.@-")
	}
	return nil
}

// CheckPattern says why no topic or group could match a pattern, if that is so.
func CheckPattern(pattern string) error {
	if namePattern(new(string), "name")(pattern) != nil || pattern != strings.TrimSpace(pattern) {
		return fmt.Errorf("%.80q can match no name; use letters, digits and %%|_-, with *, ? and [a-z] as wildcards", pattern)
	}
	return nil
}

func (u *User) keys(dir string) keys {
	all := keys{
		"secret_file": filePath(&u.Secret.File, dir, required),
		"secret_env":  variable(&u.Secret.Env),
		"admin":       boolean(&u.Admin),
		"publish":     patterns(&u.Publish),
		"subscribe":   patterns(&u.Subscribe),
		"groups":      patterns(&u.Groups),
	}
	maps.Copy(all, u.quota.keys())
	return all
}

func (a *ACL) readEnabled(value any) error {
	a.Explicit = true
	return boolean(&a.Enabled)(value)
}

func (c *Config) readUsers(value any) error {
	c.ACL.Users, c.ACL.Quotas.ByUser = map[string]User{}, map[string]Quota{}
	c.ACL.Enabled = c.ACL.Enabled || !c.ACL.Explicit // nobody lists users to leave the door open
	return eachKey(value, func(name string, value any) error {
		table, ok := value.(map[string]any)
		if !ok {
			return errors.New("expected a table named after the user, such as [acl.user.shop]")
		}
		if err := CheckUserName(name); err != nil {
			return err
		}
		var u User
		if err := u.keys(c.Dir).read("", value); err != nil {
			return err
		}
		if u.quota != (Quota{}) {
			c.ACL.Quotas.ByUser[name] = u.quota
		}
		if !onlyQuota(table) {
			if (u.Secret.File == "") == (u.Secret.Env == "") {
				return errors.New("give either secret_file or secret_env")
			}
			c.ACL.Users[name] = u
		}
		if max(len(c.ACL.Users), len(c.ACL.Quotas.ByUser)) > MaxUsers {
			return fmt.Errorf("the limit is %d users", MaxUsers)
		}
		return nil
	})
}

func (c *Config) checkAccess() error {
	switch t := c.TLS; {
	case c.Cluster.User != "" && !c.ACL.Users[c.Cluster.User].Admin:
		return under("cluster", under("user", errors.New("it must name an [acl.user.NAME] that has admin = true")))
	case c.Token.File != "" && c.Token.Env != "":
		return under("admin", errors.New("give token_file or token_env, not both"))
	case c.ACL.SealingKey.File != "" && c.ACL.SealingKey.Env != "":
		return under("acl", errors.New("give sealing_key_file or sealing_key_env, not both"))
	case (t.CertFile == "") != (t.KeyFile == ""):
		return under("tls", errors.New("give both cert_file and key_file"))
	case t.CertFile == "" && t.Clients == TLSEnforcing:
		return under("tls", under("clients", errors.New("enforcing needs cert_file and key_file")))
	}
	return nil
}

func variable(dst *string) setter {
	set := text(dst, required, func(s string) (string, error) {
		if s = strings.Trim(s, "${}"); !secretVariable.MatchString(s) {
			return "", errors.New("not a name")
		}
		return s, nil
	})
	return func(value any) error {
		if set(value) != nil { // the value is not repeated, since it may be the secret itself
			return errors.New(`expected the name of an environment variable, as in "SHOP_SECRET"`)
		}
		return nil
	}
}

func patterns(dst *[]string) setter {
	return func(value any) error {
		list, err := texts(value, `patterns such as ["orders", "shop-*"]`)
		if err != nil {
			return err
		}
		if len(list) > MaxUserRules {
			return fmt.Errorf("there are %d patterns, and the limit is %d", len(list), MaxUserRules)
		}
		for _, pattern := range list {
			pattern = strings.TrimSpace(pattern)
			if err := CheckPattern(pattern); err != nil {
				return err
			}
			*dst = append(*dst, pattern)
		}
		return nil
	}
}
