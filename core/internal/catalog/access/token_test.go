package access

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/config"
)

// readExposed reads a configuration whose admin port other machines could reach. It binds nothing.
func readExposed(t *testing.T, toml string) (*Settings, error) {
	t.Helper()
	t.Setenv(config.TokenVariable, "")
	dir := t.TempDir()
	for name, text := range map[string]string{"a": "hush-a", "a2": "\ufeffhush-a\r\n", "b": "hush-b", "empty": "\n", "wide": "hush-密"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cfg, err := config.Parse(toml, dir)
	if err != nil {
		return nil, err
	}
	return Read(cfg, Ports{Admin: netip.MustParseAddrPort("[::]:1")}, slog.New(slog.DiscardHandler))
}

func TestMistakesInTokensAreNamed(t *testing.T) {
	const x = "[admin.token.x]\ntoken_file = 'a'\n"
	for toml, want := range map[string]string{
		x + "role = 'Read'":                  "<nil>",
		x + "role = 'metrics'\ngroups = 'g'": "<nil>",
		"[admin.token]":                      "needs a token",
		x:                                    "give it a role",
		x + "role = 'opertae'":               `did you mean "operate"?`,
		x + "role = 'admin'\ntopics = ['t']": "takes no groups or topics",
		x + "role = 'read'\ngroups = []":     "could see nothing",
		x + "role = 'read'\ngroup = ['g']":   `did you mean "groups"?`,
		x + "role = 'read'\ngroups = 'g.*'":  "can match no name",
		x + "role = 'read'\ntoken_env = 'A'": "either token_file or token_env",
		x + "role = 'read'\ntoken = 'hush'":  "unknown key",
		"admin.token = 'hush'":               "a token itself goes in the file",
		"admin.token.x = 'hush'":             "expected a table",
		"admin.token.'a b'.role = 'read'":    "a token's name is",

		"admin.token.x = { role = 'read', token_file = 'empty' }":               "holds no secret",
		"admin.token.x = { role = 'read', token_file = 'wide' }":                "admin.token.x: an HTTP header can carry only ASCII",
		"admin.token_file = 'a2'\n" + x + "role = 'read'":                       "admin.token.x has the same secret as the admin token",
		x + "role = 'read'\n[admin.token.y]\nrole = 'admin'\ntoken_file = 'a2'": "admin.token.y has the same secret as admin.token.x",
	} {
		if _, err := readExposed(t, toml); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hush") {
			t.Errorf("%q: got %v, want %q", toml, err, want)
		}
	}
}

func TestTheAdminTokenMayDoEverythingBesideNamedOnes(t *testing.T) {
	s, err := readExposed(t, "[admin]\ntoken_file = 'a'\ntoken.x = { token_file = 'b', role = 'read', groups = ['g'] }")
	if err != nil {
		t.Fatal(err)
	}
	for header, want := range map[string]Token{
		"Bearer hush-a": {Role: config.RoleAdmin},
		"bearer hush-b": {Name: "x", Role: config.RoleRead, Scope: &Scope{Groups: []string{"g"}, Topics: []string{}}},
		"Basic hush-a":  {}, "Bearer hush-": {}, "": {},
	} {
		var got Token
		r := httptest.NewRequest(http.MethodGet, "/metrics", nil)
		r.Header.Set("Authorization", header)
		RequireToken(func() *Settings { return s }, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got = TokenOf(r.Context()) })).
			ServeHTTP(httptest.NewRecorder(), r)
		if got.Fingerprint() != want.Fingerprint() {
			t.Errorf("%q gave %+v", header, got)
		}
	}
}

func TestWhichTopicsAreInAScope(t *testing.T) {
	s := &Scope{Groups: []string{"shop-*"}, Topics: []string{"*", "RMQ_SYS_TRACE_TOPIC"}}
	for topic, want := range map[string]bool{
		"orders": true, "%RETRY%shop-a": true, "%DLQ%shop-a": true, "RMQ_SYS_TRACE_TOPIC": true,
		"": false, "%RETRY%pay": false, "%DLQ%pay": false, "%DLQ%": false, strings.Repeat("a", 128): false,
		"TRANS_CHECK_MAX_TIME_TOPIC": false, "TIDEMARK_UNDELIVERABLE": false, "DefaultCluster_REPLY_TOPIC": false,
	} {
		if s.HasTopic(topic) != want || (s.CheckTopic(topic) == nil) != want || !(*Scope)(nil).HasTopic(topic) {
			t.Errorf("%q: want %v", topic, want)
		}
	}
}
