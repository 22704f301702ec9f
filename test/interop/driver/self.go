package driver

import (
	"os"
	"os/exec"
)

// goVariable makes a test program serve as the Go client's driver.
const goVariable = "TIDEMARK_GO_DRIVER"

// GoCommand prepares the Go client's driver, which is this program again. The client's files go under home.
func GoCommand(home string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), goVariable+"=1", "HOME="+home)
	return cmd, nil
}

// ServeIfAsked comes first in a TestMain. If GoCommand has started this program, it serves and exits.
func ServeIfAsked() {
	if os.Getenv(goVariable) != "" {
		serveGo(os.Stdin, os.Stdout)
		os.Exit(0)
	}
}
