package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Install returns the path of the program that a script in .ci finds or installs.
func Install(script string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	find := exec.Command(filepath.Join(root, ".ci", script))
	find.Stderr = os.Stderr
	path, err := find.Output()
	if err != nil {
		return "", fmt.Errorf("find %s: %w", script, err)
	}
	return strings.TrimSpace(string(path)), nil
}

// Program is any child that runs until it is stopped.
type Program struct{ process *process }

// Spawn starts cmd, and appends its output to the file log.
func Spawn(cmd *exec.Cmd, log string) (Program, error) {
	p, err := spawn(cmd, log)
	return Program{p}, err
}

// Stop sends SIGTERM and returns how the program ended.
func (p Program) Stop() error { return p.process.stop() }

// Kill ends the program at once.
func (p Program) Kill() { p.process.kill() }

// Done is closed once the program has ended.
func (p Program) Done() <-chan struct{} { return p.process.done }

// Log is the end of its output.
func (p Program) Log() string { return tail(p.process.log) }
