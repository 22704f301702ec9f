package harness

import (
	"flag"
	"fmt"
	"os"
)

// Suite is a TestMain. It gives run a temporary directory, and ends the program with run's status, or with its error.
// The flag -keep leaves the directory in place.
func Suite(run func(dir string) (code int, err error)) {
	keep := flag.Bool("keep", false, "keep the suite's directory, with its servers' and clients' data and logs")
	flag.Parse()
	code := 0
	dir, err := os.MkdirTemp("", "tidemark")
	if err == nil {
		if *keep {
			fmt.Println("data and logs:", dir)
		}
		if code, err = run(dir); !*keep {
			_ = os.RemoveAll(dir)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// Main is Suite for one that needs only the broker: it sets *binary as Build would, and calls run, which is testing.M.Run.
func Main(run func() int, binary *string) {
	Suite(func(dir string) (code int, err error) {
		if *binary, err = Build(dir); err != nil {
			return 0, err
		}
		return run(), nil
	})
}
