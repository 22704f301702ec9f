package config

import (
	"testing"
	"testing/fstest"
)

func TestTheBudgetFitsTheMachineAndTheContainer(t *testing.T) {
	const groups, v2, v1 = "proc/self/cgroup", "sys/fs/cgroup/", "sys/fs/cgroup/memory/"
	for name, c := range map[string]struct {
		files map[string]string
		mib   int64
	}{
		"not Linux":       {nil, 4096},
		"a large machine": {map[string]string{"proc/meminfo": "MemTotal:  67108864 kB\n", groups: "0::/\n", v2 + "memory.max": "max\n"}, 4096},
		"a small machine": {map[string]string{"proc/meminfo": "MemTotal:  2097152 kB\n"}, 1536},
		"a container":     {map[string]string{groups: "0::/\n", v2 + "memory.max": "1073741824\n"}, 768},
		"a tiny one":      {map[string]string{groups: "0::/\n", v2 + "memory.max": "1000000\n"}, 384},
		"a slice":         {map[string]string{groups: "0::/a/b\n", v2 + "a/b/memory.max": "max\n", v2 + "a/memory.max": "1073741824\n"}, 768},
		"version 1":       {map[string]string{groups: "5:cpu:/x\n4:memory:/docker/x\n", v1 + "memory.limit_in_bytes": "1073741824\n"}, 768},
		"with no limit":   {map[string]string{groups: "4:memory:/\n", v1 + "memory.limit_in_bytes": "9223372036854771712\n"}, 4096},
	} {
		root := fstest.MapFS{}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := budgetIn(root); got != c.mib<<20 {
			t.Errorf("%s: got %d MiB, want %d", name, got>>20, c.mib)
		}
	}
}
