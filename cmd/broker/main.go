// Command broker runs Tidemark, and talks to a running one.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidemarkmq/tidemark/plugins"
)

func main() {
	plugins.ServeIfAsked()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newRoot().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "broker:", err)
		os.Exit(exitStatus(err))
	}
}

func newRoot() *cobra.Command {
	root := serves(&cobra.Command{
		Use:           "broker",
		Short:         "A message broker for RocketMQ clients that never guesses a position",
		SilenceErrors: true,
		SilenceUsage:  true,
	})
	addCommands(root,
		newSend(),
		newConsume(),
		newTopic(),
		newCluster(),
		newBench(),
		newServe(),
		newPolicy(),
		newExplain(),
		newTrace(),
		newReset(),
		newUndo(),
		newApply(),
		newDoctor(),
		newReload(),
		newGroup(),
		newLag(),
		newMessage(),
		newDeadLetters(),
		newTransactions(),
		newVerify(),
		newRepair(),
		newBackup(),
		newRestore(),
		newImport(),
		newMigrate(),
		newVersion(),
	)
	markMisuse(root)
	return root
}
