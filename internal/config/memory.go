package config

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// Of memory.budget.
const (
	DefaultBudget int64 = 4 << 30
	LeastBudget   int64 = 384 << 20
)

// Budget is memory.budget. If that is not set it is DefaultBudget, or three quarters of what the machine or container has, if that is less.
func (c *Config) Budget() int64 {
	if c.MemoryBudget != 0 {
		return c.MemoryBudget
	}
	return budgetIn(os.DirFS("/"))
}

// budgetIn reads what Linux says of the machine, and of the process's control group and those above it, in either version.
func budgetIn(root fs.FS) int64 {
	budget := DefaultBudget
	keepTo := func(file, pattern string, unit int64) {
		text, _ := fs.ReadFile(root, file) // what cannot be read sets no limit
		if found := regexp.MustCompile(pattern).FindSubmatch(text); found != nil {
			if n, err := strconv.ParseInt(string(found[1]), 10, 64); err == nil {
				budget = min(budget, min(n, 2*DefaultBudget)*unit/4*3)
			}
		}
	}
	keepTo("proc/meminfo", `MemTotal:\s*(\d+) kB`, 1<<10)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // likewise
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(rest, ":")
		file := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[controller]
		for group = path.Join("/", group); file != ""; group = path.Dir(group) {
			if keepTo(path.Join("sys/fs/cgroup", controller, group, file), `^(\d+)`, 1); group == "/" {
				break
			}
		}
	}
	return max(budget, LeastBudget)
}
