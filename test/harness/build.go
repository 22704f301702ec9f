package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Root returns the directory of the Tidemark checkout. The working directory
// must be somewhere inside it.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for from := dir; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "broker")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("%s is not inside a Tidemark checkout", from)
		}
	}
}

// Build compiles the broker into dir and returns the program's path. If the
// variable TIDEMARK_BINARY is set, it returns that instead.
func Build(dir string) (string, error) {
	if path := os.Getenv("TIDEMARK_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	path, err := filepath.Abs(filepath.Join(dir, "broker"))
	if err != nil {
		return "", err
	}
	cmd := exec.Command("go", "build", "-o", path, "./cmd/broker")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the broker: %w\n%s", err, out)
	}
	return path, nil
}
