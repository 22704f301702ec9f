package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/pause"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// offerQueues gives consumers a start on new queues. A broadcasting one that the broker
// has not followed throughout begins at the end of a queue when it finds it.
func offerQueues(cmd *cobra.Command, c *client.Client, topic string, route remoting.Route, queues int, wait time.Duration) error {
	if wait == 0 || len(route.Queues) == 0 {
		return nil
	}
	awaited, err := c.OfferQueues(cmd.Context(), topic, route, queues)
	if err != nil || !awaited {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "the new queues are readable; waiting %v for consumers to find them (--wait 0 skips this)\n", wait)
	if !pause.For(cmd.Context(), wait) {
		return fmt.Errorf("the new queues are not writable yet; run this again with --queues %d to finish", queues)
	}
	return nil
}
