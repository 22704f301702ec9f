package main

import (
	"bufio"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/internal/cli/bench"
	"github.com/tidemarkmq/tidemark/test/harness"
)

//go:embed JavaLoad.java
var javaSource []byte

func compileJavaLoad(dir string) (classPath string, err error) {
	if classPath, err = harness.ClientClassPath(harness.ApacheVersion); err != nil {
		return "", err
	}
	source := filepath.Join(dir, "JavaLoad.java")
	if err := os.WriteFile(source, javaSource, 0o600); err != nil {
		return "", err
	}
	return harness.Compile(filepath.Join(dir, "classes"), classPath, source)
}

// javaLoad drives JavaLoad.java. One JVM does all the work for a server, and so stays warm.
type javaLoad struct {
	server *server
	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Reader
	unhook func() bool
}

func startJavaLoad(ctx context.Context, dir, classPath string, s *server) (j *javaLoad, err error) {
	j = &javaLoad{server: s, cmd: harness.Java(dir, classPath, "-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "JavaLoad", s.nameServer)}
	j.cmd.Stderr = os.Stderr
	if j.input, j.output, err = startPiped(j.cmd); err != nil {
		return nil, err
	}
	j.unhook = context.AfterFunc(ctx, func() { _ = j.cmd.Process.Kill() }) // load reports it
	return j, nil
}

func (j *javaLoad) close() {
	j.unhook()
	kill(j.cmd)
}

func (j *javaLoad) warmUp(ctx context.Context, duration time.Duration) error {
	if duration <= 0 {
		return nil
	}
	b, err := j.server.bench(ctx, usual)
	if err != nil {
		return err
	}
	defer b.Close()
	_, err = j.load(ctx, b, work{kind: send, options: usual}, duration)
	return err
}

func (j *javaLoad) load(_ context.Context, b topic, w work, duration time.Duration) (result bench.Result, err error) {
	o := w.options
	if _, err := fmt.Fprintln(j.input, w.kind, b.Topic(), o.Size, o.Connections, o.InFlight, deliverRate, duration.Milliseconds()); err != nil {
		return result, err
	}
	if _, err := j.await("begin"); err != nil {
		return result, err
	}
	before := j.server.cpu()
	if _, err := fmt.Fprintln(j.input, "go"); err != nil {
		return result, err
	}
	figures, err := j.await("end")
	if err != nil {
		return result, err
	}
	result.CPU = j.server.cpu() - before
	if _, err := fmt.Sscan(figures, &result.Messages, &result.Refused, &result.Elapsed, &result.P99); err != nil {
		return result, fmt.Errorf("the Java client reported %q: %w", figures, err)
	}
	_, err = j.await("idle")
	return result, err
}

// await returns the rest of the next line that begins with word. The client's libraries print lines too.
func (j *javaLoad) await(word string) (string, error) {
	for {
		line, err := j.output.ReadString('\n')
		if err != nil {
			return "", fmt.Errorf("the Java client has ended: %w", err)
		}
		if rest, ok := strings.CutPrefix(line, "load: "+word); ok {
			return rest, nil
		}
	}
}
