package main

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/cli/bench"
)

// memoryTopic keeps what one producer sends, for readers that come later.
type memoryTopic struct {
	bodies [][]byte
	slots  chan int
}

func (m *memoryTopic) producer(_ context.Context, slots int) (producer, error) {
	m.slots = make(chan int, slots)
	return m, nil
}

func (m *memoryTopic) group(context.Context, bool) ([]reader, error) { return []reader{m}, nil }
func (m *memoryTopic) count(context.Context) (int64, error)          { return int64(len(m.bodies)), nil }
func (m *memoryTopic) acknowledged(context.Context) (int, error)     { return <-m.slots, nil }
func (m *memoryTopic) close()                                        {}

func (m *memoryTopic) send(slot int, _ uint64, bodies [][]byte) error {
	for _, body := range bodies {
		m.bodies = append(m.bodies, slices.Clone(body))
	}
	m.slots <- slot
	return nil
}

func (m *memoryTopic) read(_ context.Context, got func([]byte)) error {
	for _, body := range m.bodies {
		got(body)
	}
	return context.DeadlineExceeded
}

func TestAForeignServerIsChecked(t *testing.T) {
	ctx, m := t.Context(), &memoryTopic{}
	l := &foreignLoad{topic: m, options: bench.Options{Size: 100, Connections: 1, InFlight: 3, Batch: 10, Groups: 2}, bodies: bench.NewBodies(100)}
	if r, err := l.Fill(ctx, 95); err != nil || r.Messages != 100 {
		t.Fatalf("fill: %+v, %v", r, err)
	}
	if r, err := l.Drain(ctx, 0); err != nil || r.Messages != 200 {
		t.Fatalf("drain: %+v, %v", r, err)
	}
	refuses := func(want string) {
		t.Helper()
		if _, err := l.Drain(ctx, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	m.bodies[7][50] ^= 1
	refuses("not one that was sent")
	m.bodies[7] = m.bodies[8]
	refuses("are not the 100 that were acknowledged")
	m.bodies = m.bodies[1:]
	refuses("99 of 100 messages have arrived")
	if _, err := l.SendUpTo(ctx, time.Hour, 10); err == nil || !strings.Contains(err.Error(), "holds 109 messages") {
		t.Errorf("got %v", err)
	}
}
