package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemarkmq/tidemark/internal/suggest"
)

// commandGroup makes a command that only holds others. It runs, or else a mistyped subcommand would print the help and succeed.
func commandGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	addCommands(cmd, commands...)
	return cmd
}

// addCommands gives subcommands to a command that takes no arguments. So any that it gets is a mistyped subcommand.
func addCommands(parent *cobra.Command, commands ...*cobra.Command) {
	parent.AddCommand(commands...)
	parent.Flags().SetInterspersed(false) // or the error would be about that subcommand's flags
	parent.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, sub := range parent.Commands() {
			if sub.IsAvailableCommand() {
				names = append(names, sub.Name())
			}
		}
		return fmt.Errorf("unknown command %.80q for %q; %s", args[0], parent.CommandPath(), suggest.Hint(args[0], names))
	}
}
