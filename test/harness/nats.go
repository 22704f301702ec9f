package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// NATSVersion is the release of NATS that Tidemark is compared with.
const NATSVersion = "2.15.3"

// Server is another maker's broker, in one process.
type Server struct {
	Program
	Address string // host:port
}

// Pid returns the server's process id.
func (s *Server) Pid() int { return s.process.pid() }

// NATSProgram returns the path of NATS's server. The first call builds it from its
// Go module, with its own dependencies; it then stays in the user's cache directory.
func NATSProgram() (string, error) {
	const module = "github.com/nats-io/nats-server/v2@v" + NATSVersion
	dir, err := installed("go", []string{module}, func(dir string) error {
		return runIn(dir, "env", "GOBIN="+dir, "go", "install", module)
	})
	return filepath.Join(dir, "nats-server"), err
}

// StartNATS runs NATS with JetStream, which syncs as syncInterval says: "always", or a time.
// It listens only for clients: every other port is off unless it is configured.
func StartNATS(dir, syncInterval string) (*Server, error) {
	program, err := NATSProgram()
	if err != nil {
		return nil, err
	}
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	conf := fmt.Sprintf("listen: %q\njetstream { store_dir: store, sync_interval: %q }\n", address, syncInterval)
	if err := os.WriteFile(filepath.Join(dir, "nats.conf"), []byte(conf), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(program, "-c", "nats.conf")
	cmd.Dir = dir
	return startServer(cmd, address, "Server is ready", 2*time.Millisecond)
}

// startServer runs cmd, and looks every so often for the words that say that it is ready.
func startServer(cmd *exec.Cmd, address, ready string, every time.Duration) (*Server, error) {
	log := filepath.Join(cmd.Dir, "server.log")
	p, err := Spawn(cmd, log)
	if err == nil {
		err = p.process.await(every, func() bool {
			out, _ := os.ReadFile(log)
			return bytes.Contains(out, []byte(ready))
		})
	}
	if err != nil {
		return nil, err
	}
	return &Server{p, address}, nil
}
