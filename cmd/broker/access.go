package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// No flag takes a secret itself: every user of a machine can read a command line.
const userVariable, secretVariable = "TIDEMARK_USER", "TIDEMARK_SECRET"

// clientAccess is how the commands that act as a RocketMQ client get in.
type clientAccess struct {
	user, secretFile, caFile string
	tls                      bool
}

func (f *clientAccess) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.user, "user", "", "sign requests with this access `KEY` (default: $"+userVariable+")")
	flags.StringVar(&f.secretFile, "secret-file", "", "a `FILE` with the user's secret key (default: $"+secretVariable+", or as the configuration says)")
	flags.BoolVar(&f.tls, "tls", false, "connect with TLS (default: if the configuration enforces it)")
	flags.StringVar(&f.caFile, "tls-ca", "", "connect with TLS, and trust only the certificates in this `FILE`")
}

// read takes from cfg whatever the flags and the environment leave open.
func (f *clientAccess) read(cfg *config.Config) (a client.Access, err error) {
	a.User = cmp.Or(f.user, os.Getenv(userVariable))
	source := secretSource(f.secretFile, secretVariable, cfg.ACL.Users[a.User].Secret)
	switch {
	case a.User == "" && f.secretFile != "":
		return a, invalid("--secret-file needs --user")
	case a.User != "" && source == config.Secret{}:
		return a, invalid("--user needs its secret key; use --secret-file or set %s", secretVariable)
	case a.User != "":
		if a.Secret, err = source.Read(); err != nil {
			return a, fmt.Errorf("the user's secret key: %w", err)
		}
	}
	if f.tls || f.caFile != "" || cfg.TLS.Clients == config.TLSEnforcing {
		a.TLS, err = trust(f.caFile, cfg)
	}
	return a, err
}

// adminAccess is how the commands that call the admin API get in.
type adminAccess struct{ tokenFile, caFile string }

func (f *adminAccess) add(cmd *cobra.Command) {
	f.addTokenFile(cmd)
	cmd.Flags().StringVar(&f.caFile, "tls-ca", "", "use HTTPS, and trust only the certificates in this `FILE`")
}

func (f *adminAccess) addTokenFile(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "a `FILE` with the admin token (default: $"+config.TokenVariable+", or as the configuration says)")
}

// read gives a nil tls.Config unless the flags or cfg call for HTTPS.
func (f *adminAccess) read(cfg *config.Config) (token string, secure *tls.Config, err error) {
	given := config.Config{Token: secretSource(f.tokenFile, config.TokenVariable, cfg.Token)}
	if token, err = given.ReadToken(); err == nil && (f.caFile != "" || cfg.TLS.CertFile != "" && cfg.TLS.Admin) {
		secure, err = trust(f.caFile, cfg)
	}
	return token, secure, err
}

func secretSource(file, variable string, configured config.Secret) config.Secret {
	switch {
	case file != "":
		return config.Secret{File: file}
	case os.Getenv(variable) != "":
		return config.Secret{Env: variable}
	}
	return configured
}

// trust accepts what caFile has signed; else exactly the broker's own certificate,
// if the configuration is at hand; else what the system trusts.
func trust(caFile string, cfg *config.Config) (*tls.Config, error) {
	if caFile == "" && cfg.TLS.CertFile != "" {
		return client.TrustExactly(cfg.TLS.CertFile)
	}
	return client.Trust(caFile)
}
