package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

// completeFlags has the shell complete each flag by the name that its usage gives its value.
func (o *operator) completeFlags() {
	o.cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if what, _ := pflag.UnquoteUsage(f); what != "FILE" && what != "" {
			// It fails only for a flag that is unknown, or has a function already.
			_ = o.cmd.RegisterFlagCompletionFunc(f.Name, func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
				return o.complete(what, typed)
			})
		}
	})
}

// complete offers the values of a kind, such as GROUP. A broker that does not answer at once has none.
func (o *operator) complete(what, typed string) ([]string, cobra.ShellCompDirective) {
	if _, err := o.connect(); err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmp.Or(o.cmd.Context(), context.Background()), 2*time.Second)
	defer cancel()
	var values []string
	switch strings.Trim(what, "[]") {
	case "GROUP":
		list, _ := adminapi.Get[adminapi.Groups](ctx, o.api, "/groups")
		for _, g := range list.Groups {
			values = append(values, g.Name)
		}
	case "TOPIC":
		list, _ := adminapi.Get[adminapi.Topics](ctx, o.api, "/topics")
		for _, t := range list.Topics {
			if t.Kind == adminapi.UserTopic || typed != "" {
				values = append(values, t.Name)
			}
		}
	case "POLICY":
		list, _ := adminapi.Get[adminapi.Policies](ctx, o.api, "/policies")
		for _, p := range list.Policies {
			values = append(values, p.Name)
		}
	case "NODE":
		status, _ := adminapi.Get[adminapi.Replication](ctx, o.api, "/replication")
		for _, n := range status.Nodes {
			values = append(values, n.Name)
		}
	case "KIND":
		for _, kind := range decision.Kinds {
			values = append(values, string(kind))
		}
	case "TARGET":
		values = []string{"earliest", "latest", "anchor"}
	}
	return slices.DeleteFunc(values, func(v string) bool { return !strings.HasPrefix(v, typed) || v != terminalText(v) }), cobra.ShellCompDirectiveNoFileComp
}
