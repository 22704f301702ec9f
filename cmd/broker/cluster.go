package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

func newCluster() *cobra.Command {
	forget := operates(&cobra.Command{Use: "forget BROKER", Short: "Stop expecting a broker that is gone for good"}, func(o caller[adminapi.Forgotten], args []string) error {
		return o.post(adminapi.Path("brokers", args[0], "forget"), adminapi.Confirm{}, func(p *page, f adminapi.Forgotten) {
			p.line("%s is forgotten by %s.", f.Broker, strings.Join(f.By, ", "))
			showUnreached(p, f.Unreached)
		})
	})
	return commandGroup("cluster", "Look after a replicated broker's nodes, and a cluster of brokers",
		newClusterStatus(), newClusterAdd(), newClusterRemove(), newClusterReplace(), newClusterHandOver(), newClusterRecover(), forget)
}

func showUnreached(p *page, list []adminapi.Unreached) {
	for _, u := range list {
		if u.Broker == "" {
			p.line("This may not be the whole cluster: %s.", u.Error)
		} else {
			p.line("Broker %s could not be reached, and is left out: %s", u.Broker, u.Error)
		}
	}
}

// eachBroker shows every broker's part of a group, under its name if there are several.
func eachBroker(p *page, g adminapi.Group, show func(adminapi.Group)) {
	for _, part := range append([]adminapi.Group{g}, g.Others...) {
		if len(g.Others)+len(g.Unreached) > 0 && len(part.Positions) > 0 {
			p.line("")
			p.line("On broker %s:", part.Broker)
		} else if len(g.Others) > 0 {
			continue
		}
		show(part)
	}
}

// showCoverage names the brokers that an answer says nothing of.
func showCoverage(p *page, c adminapi.Coverage) {
	if len(c.OtherBrokers) > 0 {
		p.line("%s", uncovered(c))
	}
}

func uncovered(c adminapi.Coverage) string {
	return "This does not cover the rest of the cluster: " + strings.Join(c.OtherBrokers, ", ") + "."
}
