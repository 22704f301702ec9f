package access

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// Token is who calls the admin port. The zero Token may do nothing.
type Token struct {
	Name  string // empty for that of admin.token_file, and on a port that has no tokens
	Role  config.Role
	Scope *Scope
}

// Fingerprint is the same for two tokens just if their names, roles and scopes are.
func (t Token) Fingerprint() string {
	encoded, _ := json.Marshal(t) // it holds only strings
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// tokens are kept by the hashes of their secrets, so the time that a look-up takes tells nothing of any secret.
type tokens map[[sha256.Size]byte]Token

func readTokens(cfg *config.Config) (tokens, error) {
	all := tokens{}
	if secret, err := cfg.ReadToken(); err != nil {
		return nil, err
	} else if secret != "" {
		all[sha256.Sum256([]byte(secret))] = Token{Role: config.RoleAdmin}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.NamedTokens)) {
		given := cfg.NamedTokens[name]
		secret, err := given.Secret.ReadToken()
		if err != nil {
			return nil, fmt.Errorf("admin.token.%s: %w", name, err)
		}
		hash := sha256.Sum256([]byte(secret))
		if other, taken := all[hash]; taken && other.Name == "" {
			return nil, fmt.Errorf("admin.token.%s has the same secret as the admin token (admin.token_file, admin.token_env or %s); give each its own", name, config.TokenVariable)
		} else if taken {
			return nil, fmt.Errorf("admin.token.%s has the same secret as admin.token.%s; give each its own", name, other.Name)
		}
		t := Token{Name: name, Role: given.Role}
		if given.Scoped {
			t.Scope = &Scope{Groups: sorted(given.Groups), Topics: sorted(given.Topics)}
		}
		all[hash] = t
	}
	return all, nil
}

func sorted(patterns []string) []string {
	return append([]string{}, slices.Sorted(slices.Values(patterns))...)
}

func (all tokens) anyNamed() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(all)), func(t Token) bool { return t.Name != "" })
}

// identify gives the token that a request carries, or says why it has none.
func (s *Settings) identify(r *http.Request) (_ Token, refusal string) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	t, known := s.tokens[sha256.Sum256([]byte(strings.TrimSpace(secret)))]
	switch {
	case len(s.tokens) == 0 && s.enabled && r.URL.Path == adminapi.Prefix+"/backup":
		return Token{}, "while the ACL is on, a backup needs a token, as it holds users' secrets: set admin.token_file"
	case len(s.tokens) == 0:
		return Token{Role: config.RoleAdmin}, ""
	case secret == "":
		return Token{}, "the admin port needs its token: send it as a bearer token, or give a command --token-file or " + config.TokenVariable
	case !known || !strings.EqualFold(scheme, "Bearer"):
		return Token{}, "the token is wrong"
	}
	return t, ""
}

// bearer is what RequireToken leaves in a request's context, under bearerKey.
type (
	bearerKey struct{}
	bearer    struct {
		Token
		now func() Token // by the settings of that moment
	}
)

// TokenOf gives the token with which a request was let in.
func TokenOf(ctx context.Context) Token {
	b, _ := ctx.Value(bearerKey{}).(bearer)
	return b.Token
}

// Revoked reports whether a reload has removed or changed a request's named token since it was let in.
func Revoked(ctx context.Context) bool {
	b, _ := ctx.Value(bearerKey{}).(bearer)
	if b.Name == "" {
		return false
	}
	now := b.now()
	return now.Name != b.Name || !now.Role.Includes(b.Role) || !now.Scope.Covers(b.Scope)
}

// RequireToken passes on the requests that carry a token of the current settings, if those have any.
func RequireToken(current func() *Settings, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t, refusal := current().identify(r)
		if refusal == "" || public(r.URL.Path) {
			now := func() Token { t, _ := current().identify(r); return t }
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), bearerKey{}, bearer{t, now})))
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		_ = json.NewEncoder(w).Encode(adminapi.Error{Status: http.StatusUnauthorized, Message: refusal}) // it fails only if the client has gone
	})
}

// public names the probe, and the console's files: they hold no data, and are what asks for the token.
func public(p string) bool {
	return p == "/healthz" || p == "/" ||
		!strings.HasPrefix(p, "/api/") && slices.Contains([]string{".html", ".js", ".css", ".svg", ".ico"}, path.Ext(p))
}
