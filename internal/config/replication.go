package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/internal/suggest"
)

// MaxNodes is the most nodes that may make up one broker.
const MaxNodes = 7

// NodeVariable names a node, as --node does, so that all nodes can share one file.
const NodeVariable = "TIDEMARK_NODE"

// ErrNoNode is why a replicated broker cannot start. Commands need no node's name, so a file without one loads.
var ErrNoNode = errors.New(`replication: node is missing; say which of the peers this one is, as in node = "n1", or with --node or ` + NodeVariable)

// Replication makes several nodes one broker.
type Replication struct {
	Node   string            // this one: a key of Peers, or empty
	Peers  map[string]string // each node's host:port, by name, as CheckNode gives them
	Listen string            // where this node listens for the others; empty only if Node is

	// Nodes prove themselves by a secret or by certificates, or by neither if all are on loopback.
	Secret                    Secret
	CertFile, KeyFile, CAFile string // all three or none

	ElectionTimeout time.Duration
}

var nodeName = regexp.MustCompile(`^[a-z0-9_-]{1,32}$`)

// CheckNode says what is wrong with a node's name or address, or gives both in their normal spelling.
func CheckNode(name, address string) (normalName, normalAddress string, err error) {
	if normalName, err = CheckNodeName(name); err != nil {
		return "", "", err
	}
	host, port, err := splitAddress(strings.TrimSpace(address))
	if err != nil {
		return "", "", err
	}
	if port == 0 || everywhere(host) {
		return "", "", fmt.Errorf("%q cannot be dialled; give the host and port at which the other nodes reach %s", address, normalName)
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	}
	return normalName, net.JoinHostPort(host, strconv.Itoa(port)), nil
}

// CheckNodeName is CheckNode for a name alone.
func CheckNodeName(name string) (string, error) {
	normal := strings.ToLower(strings.TrimSpace(name))
	if !nodeName.MatchString(normal) {
		return "", fmt.Errorf("%.80q is not a node's name; use 1 to 32 letters, digits, _ and -", name)
	}
	return normal, nil
}

func defaultReplication() *Replication { return &Replication{ElectionTimeout: time.Second} }

func (r *Replication) keys(dir string) keys {
	return keys{
		"node":             text(&r.Node, required, CheckNodeName),
		"peers":            r.readPeers,
		"listen":           listenAddress(&r.Listen),
		"secret_file":      filePath(&r.Secret.File, dir, optional),
		"secret_env":       variable(&r.Secret.Env),
		"cert_file":        filePath(&r.CertFile, dir, optional),
		"key_file":         filePath(&r.KeyFile, dir, optional),
		"ca_file":          filePath(&r.CAFile, dir, optional),
		"election_timeout": duration(&r.ElectionTimeout, 100*time.Millisecond, time.Minute),
	}
}

func (c *Config) readReplication(value any) error {
	c.Replication = defaultReplication()
	return c.Replication.keys(c.Dir).read("", value)
}

const peersExample = `{ n1 = "10.0.0.1:10912", n2 = "10.0.0.2:10912", n3 = "10.0.0.3:10912" }`

func (r *Replication) readPeers(value any) error {
	table, ok := value.(map[string]any)
	if !ok {
		return wrongType(value, "names with addresses, as in "+peersExample)
	}
	if len(table) > MaxNodes {
		return fmt.Errorf("there are %d nodes, and the limit is %d; three or five are usual", len(table), MaxNodes)
	}
	r.Peers = map[string]string{}
	return eachKey(value, func(name string, value any) error {
		typed, ok := value.(string)
		if !ok {
			return wrongType(value, `an address such as "10.0.0.1:10912"`)
		}
		name, address, err := CheckNode(name, typed)
		if err != nil {
			return err
		}
		for other, taken := range r.Peers {
			switch {
			case other == name:
				return errors.New("it is given twice; each node needs a name of its own")
			case sameSocket(taken, address):
				return fmt.Errorf("%s is at %s too; each node needs an address of its own", other, taken)
			}
		}
		r.Peers[name] = address
		return nil
	})
}

func (c *Config) checkReplication() (err error) {
	switch r := c.Replication; {
	case r == nil && c.givenNode == "":
		return nil
	case r == nil:
		return fmt.Errorf("--node or %s names the node %.80q, but there is no [replication]", NodeVariable, c.givenNode)
	case c.givenNode != "":
		if r.Node, err = CheckNodeName(c.givenNode); err != nil {
			return fmt.Errorf("--node or %s: %w", NodeVariable, err)
		}
		if names := slices.Sorted(maps.Keys(r.Peers)); len(names) > 0 && r.Peers[r.Node] == "" {
			return fmt.Errorf("--node or %s: replication.peers has no %q; choose from %s", NodeVariable, r.Node, strings.Join(names, ", "))
		}
	}
	return under("replication", c.Replication.check(c.Listen))
}

// check also fills in Listen.
func (r *Replication) check(ports Listen) error {
	names := slices.Sorted(maps.Keys(r.Peers))
	switch {
	case len(names) == 0:
		return errors.New("there are no peers; list every node, this one too, as in peers = " + peersExample)
	case r.Node != "" && r.Peers[r.Node] == "":
		if nearest, near := suggest.Nearest(r.Node, names); near {
			return under("node", fmt.Errorf("peers leaves %q itself out; add it there, or did you mean %q?", r.Node, nearest))
		}
		return under("node", fmt.Errorf("peers leaves %q itself out; add it there, or choose from %s", r.Node, strings.Join(names, ", ")))
	case strings.HasSuffix(r.Listen, ":0"):
		return under("listen", errors.New("the other nodes could not find a port that is chosen at each start; give a fixed one"))
	}
	// visit goes through every address, and puts an error under its key.
	visit := func(check func(address string) error) error {
		for _, name := range names {
			if err := check(r.Peers[name]); err != nil {
				return under("peers", under(name, err))
			}
		}
		if r.Listen == "" {
			return nil
		}
		return under("listen", check(r.Listen))
	}
	r.Listen = cmp.Or(r.Listen, r.Peers[r.Node])
	if err := r.checkProof(); err != nil {
		return err
	}
	return visit(func(address string) error {
		if r.Secret == (Secret{}) && r.CertFile == "" && !OnLoopback(address) {
			return fmt.Errorf("%s is not on loopback, so nodes must prove who they are; give secret_file or secret_env, or cert_file, key_file and ca_file", address)
		}
		if address != r.Listen && !OnLoopback(address) {
			return nil // another machine's
		}
		for _, p := range ports.byKey() {
			if sameSocket(address, p[1]) {
				return fmt.Errorf("listen.%s is %s too; replication needs a port of its own", p[0], p[1])
			}
		}
		return nil
	})
}

func (r *Replication) checkProof() error {
	files := []string{r.CertFile, r.KeyFile, r.CAFile}
	certified := slices.Max(files) != ""
	switch {
	case r.Secret.File != "" && r.Secret.Env != "":
		return errors.New("give secret_file or secret_env, not both")
	case certified && r.Secret != Secret{}:
		return errors.New("give a secret or certificates, not both")
	case certified && slices.Contains(files, ""):
		return errors.New("mutual TLS needs all of cert_file, key_file and ca_file")
	}
	return nil
}

func everywhere(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// OnLoopback reports whether only this machine can reach a host:port.
func OnLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// sameSocket reports whether one machine could not listen at both addresses.
func sameSocket(a, b string) bool {
	plain := strings.NewReplacer("localhost:", "127.0.0.1:")
	hostA, portA, _ := net.SplitHostPort(plain.Replace(a))
	hostB, portB, _ := net.SplitHostPort(plain.Replace(b))
	return portA == portB && (hostA == hostB || everywhere(hostA) || everywhere(hostB))
}
