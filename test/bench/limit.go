package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// The limit is a server that only reads each frame, appends it to a file and
// answers. It shows what the machine allows. It is this program again, in a
// process of its own, with this variable naming the mode.
const limitVariable = "TIDEMARK_BENCH_LIMIT"

func startLimit(mode, dir string) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), limitVariable+"="+mode), os.Stderr
	_, output, err := startPiped(cmd)
	if err != nil {
		return nil, err
	}
	s := &server{pids: func() ([]int, error) { return []int{cmd.Process.Pid}, nil }, kill: func() { kill(cmd) }}
	address, err := output.ReadString('\n')
	if s.address = strings.TrimSpace(address); err != nil {
		s.kill()
		return nil, fmt.Errorf("the limit server did not start: %w", err)
	}
	return s, nil
}

func startPiped(cmd *exec.Cmd) (io.Writer, *bufio.Reader, error) {
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	return input, bufio.NewReader(output), cmd.Start()
}

func kill(cmd *exec.Cmd) {
	_ = cmd.Process.Kill() // fails only if it has ended already
	_ = cmd.Wait()         // reports the kill
}

// serveLimit prints its address, and serves until its parent goes or something fails.
func serveLimit(mode string) error {
	file, err := os.OpenFile("frames", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	log := &limitLog{file: file, syncAlways: mode == always}
	ended := make(chan error)
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		ended <- err
	}()
	go func() {
		for range time.Tick(500 * time.Millisecond) { // Apache's interval
			if err := log.sync(log.writes.Load()); err != nil {
				ended <- err
			}
		}
	}()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				ended <- err
				return
			}
			go func() {
				if err := log.serve(conn); err != nil {
					ended <- err
				}
			}()
		}
	}()
	return <-ended // the process ends, and these goroutines with it
}

type limitLog struct {
	file       *os.File
	syncAlways bool
	writes     atomic.Int64 // that have finished

	syncMu sync.Mutex
	synced int64 // the number of writes that are on disk
}

// serve answers all the frames of one read with one append and one write. A
// client that hangs up is no error.
func (l *limitLog) serve(conn net.Conn) error {
	defer conn.Close()
	id := message.OffsetID(netip.AddrPort{}, 0)
	in, held := make([]byte, 1<<20), 0
	var out []byte
	for {
		n, err := conn.Read(in[held:])
		if err != nil {
			return nil
		}
		held += n
		whole := 0
		for out = out[:0]; ; {
			size, err := remoting.FrameSize(in[whole:held])
			if err != nil || size > len(in) {
				return fmt.Errorf("a frame that is malformed, or over %d bytes", len(in))
			}
			if size == 0 || whole+size > held {
				break
			}
			out = remoting.AppendHead(out, remoting.Header{Flag: remoting.FlagResponse, Opaque: opaque(in[whole : whole+size])}, 0,
				remoting.String("msgId", id), remoting.Int("queueId", 0), remoting.Int("queueOffset", 0))
			whole += size
		}
		if whole == 0 {
			continue
		}
		if err := l.append(in[:whole]); err != nil {
			return err
		}
		if _, err := conn.Write(out); err != nil {
			return nil
		}
		held = copy(in, in[whole:held])
	}
}

// opaque is all that the limit reads of a request.
func opaque(frame []byte) (n int32) {
	_, rest, _ := bytes.Cut(frame, []byte(`opaque":`))
	for ; len(rest) > 0 && '0' <= rest[0] && rest[0] <= '9'; rest = rest[1:] {
		n = n*10 + int32(rest[0]-'0')
	}
	return n
}

func (l *limitLog) append(frames []byte) error {
	if _, err := l.file.Write(frames); err != nil {
		return err
	}
	if writes := l.writes.Add(1); l.syncAlways {
		return l.sync(writes)
	}
	return nil
}

// sync returns once that many writes are on disk. Those who wait share a sync.
func (l *limitLog) sync(writes int64) error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if l.synced >= writes {
		return nil
	}
	l.synced = l.writes.Load()
	return l.file.Sync()
}
