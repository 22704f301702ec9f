package driver

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

const callLimit = 2 * time.Minute

// Process is a running driver. Its methods may be called concurrently.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{} // closed when its output ends

	writing sync.Mutex
	stdin   io.Writer

	mu      sync.Mutex
	lastID  int
	waiting map[int]chan Reply
	heard   []Reply
}

// Start runs a driver, with its standard error in the file log.
func Start(cmd *exec.Cmd, log string) (*Process, error) {
	stderr, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	cmd.Stderr = stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, log: log, stdin: stdin, done: make(chan struct{}), waiting: map[int]chan Reply{}}
	go p.read(stdout)
	return p, nil
}

func (p *Process) read(stdout io.Reader) {
	defer close(p.done)
	for in := json.NewDecoder(stdout); ; {
		var reply Reply
		if in.Decode(&reply) != nil {
			return
		}
		p.mu.Lock()
		if reply.ID == 0 {
			p.heard = append(p.heard, reply)
		} else if waiter := p.waiting[reply.ID]; waiter != nil {
			delete(p.waiting, reply.ID)
			waiter <- reply
		}
		p.mu.Unlock()
	}
}

// Call makes a request. What the client itself reports is an *Error.
func (p *Process) Call(r Request) (Reply, error) {
	answer := make(chan Reply, 1)
	p.mu.Lock()
	p.lastID++
	r.ID = p.lastID
	p.waiting[r.ID] = answer
	p.mu.Unlock()

	p.writing.Lock()
	_ = json.NewEncoder(p.stdin).Encode(r) // if the driver has ended, the select says so
	p.writing.Unlock()

	select {
	case reply := <-answer:
		if reply.Error != nil {
			return reply, reply.Error
		}
		return reply, nil
	case <-p.done:
		out, _ := os.ReadFile(p.log)
		return Reply{}, fmt.Errorf("the driver has ended:\n%s", out[max(0, len(out)-3<<10):])
	case <-time.After(callLimit):
		return Reply{}, fmt.Errorf("no answer to %s in %s", r.Op, callLimit)
	}
}

// Heard returns what the named clients' listeners have been handed, in order.
func (p *Process) Heard(names ...string) []Message {
	heard := p.Told()
	var messages []Message
	for i := range heard {
		for _, name := range names {
			if heard[i].Name == name {
				messages = append(messages, heard[i].Messages...)
			}
		}
	}
	return messages
}

// Told returns all that the driver has told of unasked, in order. The caller must not change it.
func (p *Process) Told() []Reply {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heard
}

// Ended reports whether the driver is gone.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Kill ends the driver, and with it all its clients.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.done
	_ = p.cmd.Wait() // reports the kill
}
