package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// routeRefresh is how often stock clients look their topics up.
const routeRefresh = 30 * time.Second

// growth gives consumers a start on new queues. Broadcasting ones begin at the end of a queue when they find it.
type growth struct {
	wait time.Duration
	skip bool
}

func (g *growth) add(cmd *cobra.Command) {
	addDuration(cmd, &g.wait, "wait", routeRefresh, "how long new queues of a topic that has consumers are readable before they are writable")
	cmd.Flags().BoolVar(&g.skip, "no-wait", false, "make new queues writable at once; broadcasting consumers may miss their first messages")
}

func (g *growth) prepare(cmd *cobra.Command, c *client.Client, topic string, route remoting.Route, queues int) error {
	if g.skip || g.wait <= 0 || len(route.Queues) == 0 {
		return nil
	}
	awaited, err := c.OfferQueues(cmd.Context(), topic, route, queues)
	if err != nil || !awaited {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "the new queues are readable; waiting %v for consumers to find them (--no-wait skips this)\n", g.wait)
	select {
	case <-time.After(g.wait):
		return nil
	case <-cmd.Context().Done():
		return fmt.Errorf("the new queues are not writable yet; run this again with --queues %d to finish", queues)
	}
}
