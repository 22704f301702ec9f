package client_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/plugins"
)

func TestMain(m *testing.M) {
	plugins.ServeIfAsked()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a broker with a topic "t" of four queues.
func start(t *testing.T) (ctx context.Context, nameServer string, producer *client.Producer) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	broker, err := core.Start(ctx, core.Options{Dir: t.TempDir(), FreePorts: true})
	must(t, err)
	t.Cleanup(func() { must(t, broker.Close()) })
	c, err := client.Connect(ctx, broker.NameServer(), client.Options{Binary: true})
	must(t, err)
	t.Cleanup(c.Close)
	must(t, c.CreateTopic(ctx, "t", 4))
	producer, err = c.Producer(ctx, "t")
	must(t, err)
	return ctx, broker.NameServer(), producer
}

func sendNumbers(ctx context.Context, t *testing.T, producer *client.Producer, n int) {
	for i := range n {
		_, err := producer.Send(ctx, client.Message{Body: []byte(strconv.Itoa(i))})
		must(t, err)
	}
}

func TestAConsumerCommitsExactlyWhatItHandled(t *testing.T) {
	ctx, nameServer, producer := start(t)
	sendNumbers(ctx, t, producer, 20)
	var got []int
	broken := errors.New("broken")
	for _, run := range []struct {
		until    int
		end, err error
	}{{3, client.ErrStop, nil}, {9, broken, broken}, {20, client.ErrStop, nil}} {
		err := client.Consumer{NameServer: nameServer, Group: "g", Topic: "t", From: remoting.FromFirst, Handle: func(m *message.Stored) error {
			if len(got) == run.until && run.err != nil {
				return run.end
			}
			n, _ := strconv.Atoi(string(m.Body))
			if got = append(got, n); len(got) == run.until && run.err == nil {
				return run.end
			}
			return nil
		}}.Run(ctx)
		if !errors.Is(err, run.err) || len(got) != run.until {
			t.Fatalf("after %v: %v", got, err)
		}
	}
	if slices.Sort(got); len(slices.Compact(slices.Clone(got))) != 20 {
		t.Errorf("got %v", got)
	}
}

func TestMembersShareTheQueues(t *testing.T) {
	ctx, nameServer, producer := start(t)
	type member struct {
		shares chan int
		queues chan int32
		leave  func()
	}
	join := func(id string) member {
		running, cancel := context.WithCancel(ctx)
		m, done := member{shares: make(chan int, 16), queues: make(chan int32, 16)}, make(chan error)
		m.leave = func() {
			cancel()
			must(t, <-done)
		}
		go func() {
			done <- client.Consumer{
				NameServer: nameServer, Group: "g", Topic: "t", ClientID: id,
				Assigned: func(queues []client.Queue) { m.shares <- len(queues) },
				Handle:   func(stored *message.Stored) error { m.queues <- stored.Queue; return nil },
			}.Run(running)
		}()
		return m
	}
	awaitShare := func(m member, want int) {
		for got := -1; got != want; {
			select {
			case got = <-m.shares:
			case <-ctx.Done():
				t.Fatalf("no share of %d queues", want)
			}
		}
	}

	a := join("a")
	awaitShare(a, 4)
	b := join("b")
	awaitShare(a, 2)
	awaitShare(b, 2)
	sendNumbers(ctx, t, producer, 4)
	for range 4 {
		select {
		case queue := <-a.queues:
			if queue > 1 {
				t.Errorf("a read queue %d", queue)
			}
		case queue := <-b.queues:
			if queue < 2 {
				t.Errorf("b read queue %d", queue)
			}
		case <-ctx.Done():
			t.Fatal("a message did not arrive")
		}
	}
	a.leave()
	awaitShare(b, 4)
	b.leave()
}

func TestAConnectionThatHasEndedIsReplaced(t *testing.T) {
	ctx, nameServer, _ := start(t)
	c, err := client.Connect(ctx, nameServer, client.Options{})
	must(t, err)
	defer c.Close()
	conn, err := c.Conn(ctx, nameServer)
	must(t, err)
	conn.Close()
	_, err = c.Route(ctx, "t")
	must(t, err)
}
