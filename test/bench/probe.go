package main

import (
	"io"
	"net"
	"time"

	"github.com/tidemarkmq/tidemark/internal/cli/bench"
	"github.com/tidemarkmq/tidemark/test/harness"
)

// probe measures the round trip through a link like those between the nodes, to an echo.
type probe struct {
	*harness.Link
	echo net.Listener
}

func newProbe() (*probe, error) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			_, _ = io.Copy(conn, conn) // the other end reports a failure
			conn.Close()
		}
	}()
	link, err := harness.NewLink(echo.Addr().String())
	if err != nil {
		echo.Close()
	}
	return &probe{link, echo}, err
}

func (p *probe) close() {
	p.Close()
	p.echo.Close()
}

// during adds a round trip to trips every 10 ms, and at least one, while work runs.
func (p *probe) during(trips *bench.Histogram, work func()) error {
	conn, err := net.Dial("tcp", p.Address)
	if err != nil {
		return err
	}
	defer conn.Close()
	done := make(chan struct{})
	defer func() { <-done }()
	go func() {
		defer close(done)
		work()
	}()
	for ping := make([]byte, 1); ; {
		start := time.Now()
		if _, err := conn.Write(ping); err != nil {
			return err
		}
		if _, err := conn.Read(ping); err != nil {
			return err
		}
		trips.Add(time.Since(start))
		select {
		case <-done:
			return nil
		case <-time.After(10 * time.Millisecond):
		}
	}
}
