package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"

	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// Access is what a guarded broker asks of a client. The zero value suits an open one.
type Access struct {
	User, Secret string      // RocketMQ's access key and secret key
	TLS          *tls.Config // nil for plain TCP
}

// Dial opens a socket, and completes the handshake if there is one.
func (a Access) Dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: timeout}
	if a.TLS == nil {
		return dialer.DialContext(ctx, "tcp", address)
	}
	return (&tls.Dialer{NetDialer: dialer, Config: a.TLS}).DialContext(ctx, "tcp", address)
}

// Signer returns a signer for one connection, or nil if there is no user.
func (a Access) Signer() *remoting.Signer {
	if a.User == "" {
		return nil
	}
	return remoting.NewSigner(a.User, a.Secret)
}

// Trust returns a TLS configuration that accepts what the certificates in a PEM
// file have signed. With no file it accepts what the system does.
func Trust(caFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return config, nil
	}
	certificates, err := readCertificates(caFile)
	config.RootCAs = x509.NewCertPool()
	for _, c := range certificates {
		config.RootCAs.AddCert(c)
	}
	return config, err
}

// TrustExactly returns a TLS configuration that accepts only the first certificate
// in a PEM file, under any name. So a command beside the broker can reach it over loopback.
func TrustExactly(certFile string) (*tls.Config, error) {
	certificates, err := readCertificates(certFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, // in favour of the stricter check below
		VerifyConnection: func(s tls.ConnectionState) error {
			if !s.PeerCertificates[0].Equal(certificates[0]) {
				return fmt.Errorf("the server's certificate is not the one in %s", certFile)
			}
			return nil
		},
	}, nil
}

func readCertificates(file string) (certificates []*x509.Certificate, err error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		if c, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, c)
		}
	}
	if len(certificates) == 0 {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", file)
	}
	return certificates, nil
}
