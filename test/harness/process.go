// Package harness runs the programs that black-box tests and benchmarks need:
// Tidemark's broker, Apache RocketMQ's servers, and Java with the stock clients.
// Everything listens on loopback and is stopped by its process id.
//
// It knows nothing of package testing, so that ordinary programs can use it.
package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	startLimit = 2 * time.Minute // a JVM on a busy machine
	stopLimit  = 30 * time.Second
)

// process is a child whose output goes to a file.
type process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
	err  error // how it ended; set before done closes
}

// spawn starts cmd, and appends its output to the file log.
func spawn(cmd *exec.Cmd, log string) (*process, error) {
	out, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, log: log, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

// await polls until ready is true. If it never is, the process is left dead.
func (p *process) await(every time.Duration, ready func() bool) error {
	limit := time.After(startLimit)
	for !ready() {
		select {
		case <-p.done:
			return fmt.Errorf("%s ended (%s) before it was ready:\n%s", p.cmd.Path, p.cmd.ProcessState, tail(p.log))
		case <-limit:
			p.kill()
			return fmt.Errorf("%s was not ready in %s:\n%s", p.cmd.Path, startLimit, tail(p.log))
		case <-time.After(every):
		}
	}
	return nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.done
}

// stop sends SIGTERM and returns how the process ended.
func (p *process) stop() error {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-time.After(stopLimit):
		p.kill()
		return fmt.Errorf("still running %s after SIGTERM", stopLimit)
	}
}

// tail is the end of a log, for an error message.
func tail(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(data[max(0, len(data)-8<<10):])
}
