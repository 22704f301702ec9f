package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func newSend() *cobra.Command {
	var (
		server  nameServerFlags
		message client.Message
		count   int
	)
	cmd := &cobra.Command{
		Use:   "send TOPIC [BODY...]",
		Short: "Send messages",
		Long: "Send each BODY as a message or, if there is none, each line of standard input\n" +
			"that is not empty. The topic is created if the broker allows that.",
		Example: "  broker send orders first second --tag paid\n  broker send orders < orders.jsonl",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a topic: broker send TOPIC [BODY...]")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if count < 1 {
				return invalid("--count is %d, and must be at least 1", count)
			}
			ctx, topic := cmd.Context(), args[0]
			return server.connect(ctx, func(c *client.Client) error {
				producer, err := c.Producer(ctx, topic)
				if err != nil {
					return err
				}
				sent := 0
				err = eachBody(ctx, args[1:], cmd.InOrStdin(), func(body []byte) error {
					message.Body = body
					for range count {
						receipt, err := producer.Send(ctx, message)
						if err != nil {
							return err
						}
						sent++
						fmt.Fprintf(cmd.OutOrStdout(), "sent to %s queue %d at offset %d, id %s\n", topic, receipt.Queue.QueueID, receipt.Offset, receipt.ID)
					}
					return nil
				})
				if err != nil && sent > 0 {
					return fmt.Errorf("stopped after sending %d: %w", sent, err)
				}
				return err
			})
		},
	}
	server.add(cmd)
	cmd.Flags().StringVar(&message.Tag, "tag", "", "the messages' `TAG`")
	cmd.Flags().StringArrayVar(&message.Keys, "key", nil, "a `KEY` to find the messages by; may be repeated")
	cmd.Flags().IntVar(&count, "count", 1, "send each body `N` times")
	return cmd
}

// eachBody passes on the arguments, or else the lines of input.
func eachBody(ctx context.Context, args []string, input io.Reader, send func([]byte) error) error {
	for _, body := range args {
		if err := send([]byte(body)); err != nil {
			return err
		}
	}
	if len(args) > 0 {
		return nil
	}
	lines := bufio.NewScanner(interruptibleReader{ctx, input})
	lines.Buffer(nil, remoting.MaxFrameSize)
	for first := true; lines.Scan() && lines.Err() == nil; first = false {
		line := lines.Bytes()
		if first {
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		if len(line) > 0 {
			if err := send(line); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line of input is longer than the protocol's limit of %d bytes", remoting.MaxFrameSize)
	}
	return lines.Err()
}

// interruptibleReader lets Ctrl-C end a wait for the keyboard. A read cannot be
// called off, so the last one is left to end with the program.
type interruptibleReader struct {
	ctx    context.Context
	source io.Reader
}

func (r interruptibleReader) Read(p []byte) (int, error) {
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = r.source.Read(p)
		done <- err
	}()
	select {
	case err := <-done:
		return n, err
	case <-r.ctx.Done():
		return 0, context.Cause(r.ctx)
	}
}
