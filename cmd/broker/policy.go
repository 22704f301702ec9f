package main

import "github.com/spf13/cobra"

func newPolicy() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Write, check and inspect the policies that decide positions",
		// Without these, a mistyped subcommand would print the help and succeed.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		newPolicyNew(),
		newPolicyCheck(),
		newPolicyList(),
		newPolicyCompare(),
		newPolicyPreview(),
		newPolicyRelease(),
	)
	return cmd
}
