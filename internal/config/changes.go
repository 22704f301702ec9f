package config

import (
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// reloadable lists the keys and tables that a reload puts in force.
var reloadable = []string{
	"policy", "plugin", "acl", "admin", "tls", "storage.retention", "storage.max_size", "storage.erase_within", "storage.rule",
}

// NeedsRestart names the keys that differ from those with which a broker started, and that a reload does not put in force.
// A key that is only written in another way does not differ.
func (c *Config) NeedsRestart(started *Config) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(c.keys())) {
		table, _, _ := strings.Cut(key, ".")
		switch {
		case slices.Contains(reloadable, key) || slices.Contains(reloadable, table):
		case key == "replication":
			names = append(names, c.replicationChanges(started)...)
		case !reflect.DeepEqual(c.alone(key), started.alone(key)):
			names = append(names, key)
		}
	}
	return names
}

// alone gives the defaults, with only one key as c's file has it.
func (c *Config) alone(key string) *Config {
	only := Default()
	only.Dir, only.DataDir = c.Dir, filepath.Join(c.Dir, only.DataDir)
	if value, ok := c.written(key); ok {
		_ = only.keys()[key](value) // it was checked when it was read
	}
	return only
}

// replicationChanges leaves out the peers, which the replica set keeps by itself once it exists.
func (c *Config) replicationChanges(started *Config) (names []string) {
	now, then := c.alone("replication").Replication, started.alone("replication").Replication
	if now == nil || then == nil {
		if now != then {
			return []string{"replication"}
		}
		return nil
	}
	for key, same := range map[string]bool{
		"node": now.Node == then.Node || c.givenNode != "", "listen": now.Listen == then.Listen, "election_timeout": now.ElectionTimeout == then.ElectionTimeout,
		"secret_file": now.Secret.File == then.Secret.File, "secret_env": now.Secret.Env == then.Secret.Env,
		"cert_file": now.CertFile == then.CertFile, "key_file": now.KeyFile == then.KeyFile, "ca_file": now.CAFile == then.CAFile,
	} {
		if !same {
			names = append(names, "replication."+key)
		}
	}
	slices.Sort(names)
	return names
}

// written finds a key's value in the file, whatever its letter case.
func (c *Config) written(key string) (value any, ok bool) {
	value = c.tree
	for part := range strings.SplitSeq(key, ".") {
		table, _ := value.(map[string]any)
		ok = false
		for name, below := range table {
			if strings.EqualFold(name, part) {
				value, ok = below, true
			}
		}
		if !ok {
			return nil, false
		}
	}
	return value, true
}
