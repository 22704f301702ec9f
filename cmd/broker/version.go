package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemarkmq/tidemark/internal/buildinfo"
)

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this program's version, commit and platform", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "Tidemark %s (%s)\n", buildinfo.Version(), buildinfo.Details())
		},
	}
}
