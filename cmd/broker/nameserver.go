package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// nameServerFlags are how the commands that act as a RocketMQ client find the broker.
type nameServerFlags struct {
	given, configFile string
	accessFlags       clientAccess
	access            client.Access // set by address
}

func (f *nameServerFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.given, "name-server", "", "the name server's `HOST:PORT` (default: the one in the configuration)")
	addConfig(cmd, &f.configFile)
	f.accessFlags.add(cmd)
}

func (f *nameServerFlags) address() (_ string, err error) {
	address, cfg := strings.TrimSpace(f.given), config.Default()
	if address == "" || f.configFile != "" {
		cfg, err = loadConfig(f.configFile)
		if err != nil {
			return "", err
		}
		address = cmp.Or(address, cfg.Listen.NameServer)
	}
	if f.access, err = f.accessFlags.read(cfg); err != nil {
		return "", err
	}
	host, port, err := net.SplitHostPort(address)
	switch {
	case err != nil:
		return "", invalid("the name server's address is %q; it should be one HOST:PORT, such as 127.0.0.1:9876", address)
	case port == "0":
		return "", invalid("the name server listens on a port of the system's choosing; give it with --name-server")
	case host == "" || net.ParseIP(host).IsUnspecified():
		return net.JoinHostPort("127.0.0.1", port), nil
	}
	return address, nil
}

// run calls work with the name server's address, and puts a failure to connect in plain words.
func (f *nameServerFlags) run(work func(address string) error) error {
	address, err := f.address()
	if err != nil {
		return err
	}
	err = work(address)
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		if dial.Addr != nil {
			address = dial.Addr.String() // it may be the broker's own, from a route
		}
		return statusError{exitNoBroker, fmt.Errorf("no broker answers at %s (%w); start one with \"broker serve\", or use --name-server or --config", address, dial.Err)}
	}
	if err != nil {
		return errors.New(terminalText(err.Error())) // it may quote the server
	}
	return nil
}

// connect is run with a client.
func (f *nameServerFlags) connect(ctx context.Context, work func(*client.Client) error) error {
	return f.run(func(address string) error {
		c, err := client.Connect(ctx, address, client.Options{Access: f.access})
		if err != nil {
			return err
		}
		defer c.Close()
		return work(c)
	})
}
