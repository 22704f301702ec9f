package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestReplication(t *testing.T) {
	if got := mustParse(t, "").Replication; got != nil {
		t.Errorf("a single node has %+v", got)
	}
	// Each machine may use the same ports.
	got := mustParse(t, `listen.broker = "0.0.0.0:7"
		[replication]
		node = "N1"
		secret_file = "s"
		peers = { n1 = "Host-1:010912", N2 = "[2001:DB8:0::1]:7" }`).Replication
	want := &Replication{
		Node: "n1", Peers: map[string]string{"n1": "host-1:10912", "n2": "[2001:db8::1]:7"}, Listen: "host-1:10912",
		Secret: Secret{File: "/etc/tidemark/s"}, ElectionTimeout: time.Second,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestNodesShareOneFile(t *testing.T) {
	const shared = "[replication]\npeers = {a = '127.0.0.1:1', b = '127.0.0.1:2'}\n"
	if got := mustParse(t, shared).Replication; got.Node != "" {
		t.Errorf("a command is node %q", got.Node)
	}
	file := filepath.Join(t.TempDir(), FileName)
	for _, text := range []string{shared, shared + "node = 'a'"} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := LoadAs(file, " B")
		if err == nil {
			c, err = c.Reread()
		}
		if err != nil || c.Replication.Node != "b" || c.Replication.Listen != "127.0.0.1:2" {
			t.Errorf("%q as b: %+v, %v", text, c, err)
		}
	}
	for _, c := range [][3]string{
		{shared, "c", `--node or TIDEMARK_NODE: replication.peers has no "c"; choose from a, b`},
		{shared, "a b", `--node or TIDEMARK_NODE: "a b" is not a node's name`},
		{"", "a", "there is no [replication]"},
	} {
		if _, err := ParseAs(c[0], ".", c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("as %q: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestReplicationErrorsNameCauseAndCure(t *testing.T) {
	const node, alone = "node = 'a'\n", "node = 'a'\npeers = {a = '127.0.0.1:1'}\n"
	for _, c := range [][2]string{
		{"", "line 1: replication: there are no peers"},
		{node, "there are no peers; list every node"},
		{"node = 'a b'", "line 2: replication.node: \"a b\" is not a node's name"},
		{"node = 'east1'\npeers = {east-1 = '127.0.0.1:1'}", `line 2: replication.node: peers leaves "east1" itself out; add it there, or did you mean "east-1"?`},
		{"node = 'north'\npeers = {a = '127.0.0.1:1', b = '127.0.0.1:2'}", "add it there, or choose from a, b"},
		{node + "peers = ['127.0.0.1:1']", "line 3: replication.peers: expected names with addresses"},
		{node + "peers = {a = '127.0.0.1:1', A = '127.0.0.1:2'}", `it is also given as "A"`},
		{node + "peers = {a = '127.0.0.1:1', a = '127.0.0.1:2'}", "already been defined"},
		{node + "peers = {a = '127.0.0.1:1', 'a ' = '127.0.0.1:2'}", "it is given twice"},
		{node + "peers = {a = '127.0.0.1:1', b = 'localhost:1'}", "replication.peers.b: a is at 127.0.0.1:1 too"},
		{node + "peers = {a = '127.0.0.1:0'}", "cannot be dialled"},
		{node + "peers = {a = '[::]:1'}", "cannot be dialled"},
		{node + "peers = {a = 'localhost:10911'}", "line 3: replication.peers.a: listen.broker is 127.0.0.1:10911 too"},
		{node + "peers = {a='h:1', b='h:2', c='h:3', d='h:4', e='h:5', f='h:6', g='h:7', h='h:8'}", "there are 8 nodes, and the limit is 7"},
		{node + "peers = {a = '127.0.0.1:1', b = 'host:1'}", "replication.peers.b: host:1 is not on loopback"},
		{alone + "listen = '0.0.0.0:1'", "line 4: replication.listen: 0.0.0.0:1 is not on loopback"},
		{alone + "listen = '127.0.0.1:0'", "give a fixed one"},
		{alone + "listen = ':8091'\nsecret_env = 'S'", "replication.listen: listen.admin is 127.0.0.1:8091 too"},
		{alone + "secret_env = 'S'\nsecret_file = 's'", "secret_file or secret_env, not both"},
		{alone + "secret_env = 'S'\nca_file = 'c'", "a secret or certificates, not both"},
		{alone + "cert_file = 'c'\nkey_file = 'k'", "needs all of cert_file, key_file and ca_file"},
	} {
		if _, err := Parse("[replication]\n"+c[0], "."); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%q:\ngot  %v\nwant %s", c[0], err, c[1])
		}
	}
}
