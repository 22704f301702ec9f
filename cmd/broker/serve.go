package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidemarkmq/tidemark/core"
	"github.com/tidemarkmq/tidemark/internal/config"
)

func newServe() *cobra.Command {
	return serves(&cobra.Command{
		Use:   "serve",
		Short: "Run the broker, as a bare \"broker\" does",
		Long:  "Run the name server and broker until SIGTERM or Ctrl-C. SIGHUP reloads the policies, retention, users, token and certificate.",
		Args:  cobra.NoArgs,
	})
}

// serves makes cmd run the broker.
func serves(cmd *cobra.Command) *cobra.Command {
	var file, node string
	addConfig(cmd, &file)
	cmd.Flags().StringVar(&node, "node", "", "this node's `NAME` in a replica set (default: $"+config.NodeVariable+", or replication.node)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return serve(cmd, file, cmp.Or(node, os.Getenv(config.NodeVariable)))
	}
	return cmd
}

func serve(cmd *cobra.Command, file, node string) error {
	if _, err := os.Lstat(config.FileName); file == "" && !errors.Is(err, fs.ErrNotExist) {
		file = config.FileName
	}
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	ctx := cmd.Context()
	broker, err := core.Start(ctx, core.Options{File: file, Node: node, Log: cmd.ErrOrStderr()})
	if err != nil {
		return err
	}
	defer collectWithin(broker.MemoryBudget())()
	fmt.Fprint(cmd.OutOrStdout(), broker)
	for {
		select {
		case <-hangUps:
			_ = broker.Reload(ctx) // it logs its outcome
		case <-broker.Done():
			return broker.Close()
		case <-ctx.Done():
			return broker.Close()
		}
	}
}
