package access

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/sealing"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// Ports are the addresses that a broker has bound.
type Ports struct{ NameServer, Broker, VIP, GRPC, Admin netip.AddrPort }

// Settings are a configuration's part in access, with its secrets read. They never change.
type Settings struct {
	// Warnings name what is more open than it should be.
	Warnings []string
	// AdminTLS says whether the admin port should speak TLS.
	AdminTLS bool
	// Quotas are for package quota.
	Quotas config.Quotas

	enabled, openRoutes bool
	explicit            bool // the file itself says whether the ACL is on
	users               map[string]*User
	tokens              tokens
	tls                 *tls.Config
	clients             string
	keys                sealing.Keys
	config              *config.Config // says where a key can be made
}

// Read reads the secrets and the certificate that cfg names. It refuses to leave a port
// open to other machines, unless that is a clients' port and the file says so.
func Read(cfg *config.Config, ports Ports, logger *slog.Logger) (*Settings, error) {
	s := &Settings{enabled: cfg.ACL.Enabled, explicit: cfg.ACL.Explicit, openRoutes: cfg.ACL.OpenRoutes, users: map[string]*User{}, clients: cfg.TLS.Clients}
	if s.Quotas = cfg.ACL.Quotas; !s.enabled && (s.Quotas.Default != config.Quota{} || len(s.Quotas.ByUser) > 0) {
		s.Warnings = append(s.Warnings, "quotas are by user and the ACL is off, so none applies")
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.ACL.Users)) {
		given := cfg.ACL.Users[name]
		secret, err := given.Secret.Read()
		if err != nil && given.Secret.Env != "" {
			return nil, fmt.Errorf("the secret of acl.user.%s: %w; set the variable that its secret_env names", name, err)
		} else if err != nil {
			return nil, fmt.Errorf("the secret of acl.user.%s: %w", name, err)
		}
		s.users[name] = &User{Name: name, Secret: secret, Admin: given.Admin, Rules: slices.Concat(
			allow(Topic, Publish, given.Publish), allow(Topic, Subscribe, given.Subscribe), allow(Group, Subscribe, given.Groups))}
	}
	var err error
	if s.tokens, err = readTokens(cfg); err != nil {
		return nil, err
	}
	s.config = cfg
	if s.keys, err = sealing.Read(cfg); err != nil {
		return nil, err
	}
	if cfg.TLS.CertFile != "" {
		c, err := loadCertificate(cfg.TLS.CertFile, cfg.TLS.KeyFile, logger)
		if err != nil {
			return nil, err
		}
		s.tls, s.AdminTLS = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.get}, cfg.TLS.Admin
	}
	return s, s.checkExposure(ports)
}

// CheckChange says why a reload may not go from old to s, if it may not.
func (s *Settings) CheckChange(old *Settings) error {
	switch {
	case old.AdminTLS != s.AdminTLS:
		return errors.New("switching TLS on or off for the admin port needs a restart")
	case old.enabled && s.localOnly():
		return errors.New("without its users the file would switch the ACL off; set acl.enabled to say which you mean")
	case old.tokens.anyNamed() && len(s.tokens) == 0:
		return errors.New("without its tokens the admin port would let anybody do anything; keep one, or restart the broker if you mean that")
	}
	return nil
}

func allow(kind Kind, rights Rights, patterns []string) (rules []Rule) {
	for _, pattern := range patterns {
		rules = append(rules, Rule{Kind: kind, Pattern: pattern, Rights: rights})
	}
	return rules
}

const cures = "list users under [acl.user.NAME] (acl.enabled = true is enough if mqadmin has stored some), or write acl.enabled = false to let anybody in"

// localOnly reports whether the ACL is off only because the file does not speak of it.
func (s *Settings) localOnly() bool { return !s.enabled && !s.explicit }

func (s *Settings) checkExposure(p Ports) error {
	exposed := func(a netip.AddrPort) bool { return a.IsValid() && !a.Addr().Unmap().IsLoopback() }
	if exposed(p.Admin) && len(s.tokens) == 0 {
		return fmt.Errorf("listen.admin: other machines can reach %s, so it needs a token; set admin.token_file or the variable %s, or listen on 127.0.0.1",
			p.Admin, config.TokenVariable)
	}
	var anyExposed bool
	for _, port := range []struct {
		key     string
		address netip.AddrPort
	}{{"name_server", p.NameServer}, {"broker", p.Broker}, {"vip", p.VIP}, {"grpc", p.GRPC}} {
		anyExposed = anyExposed || exposed(port.address)
		if exposed(port.address) && s.localOnly() {
			return fmt.Errorf("listen.%s: other machines can reach %s, and could read, send and delete everything; %s", port.key, port.address, cures)
		}
	}
	if anyExposed && !s.enabled {
		s.Warnings = append(s.Warnings, "the clients' ports are open to other machines and the ACL is off: whoever reaches them can read, send and delete")
	}
	if s.enabled && len(s.tokens) == 0 {
		s.Warnings = append(s.Warnings, "the ACL is on, but the admin port has no token: every program on this machine can administer the broker")
	}
	return nil
}

// KeyIDs names the keys that seal passwords.
func (s *Settings) KeyIDs() []string { return s.keys.IDs() }

// TLS returns the configuration that holds the certificate, or nil if there is none.
func (s *Settings) TLS() *tls.Config { return s.tls }

// ClientTLS is TLS for the clients' ports, and says whether they take nothing else.
func (s *Settings) ClientTLS() (_ *tls.Config, required bool) {
	if s.clients == config.TLSOff {
		return nil, false
	}
	return s.tls, s.clients == config.TLSEnforcing
}

// GRPCTLS is ClientTLS for the gRPC port. Several SDKs speak nothing but TLS as they come, so it has a certificate even if none is given.
func (s *Settings) GRPCTLS() (_ *tls.Config, required bool) {
	if s.tls == nil && s.clients != config.TLSOff {
		return selfSignedTLS, false
	}
	return s.ClientTLS()
}
