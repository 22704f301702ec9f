// Package sdks runs RocketMQ 5's released gRPC SDKs, with their default settings, against the broker.
//
//	go test ./sdks                       the Go SDK, and the cases that take seconds
//	go test -tags long ./sdks            every case, also with Java, Python, Node.js and Rust
//	go test -tags long ./sdks -apache    the same cases on Apache RocketMQ and its proxy
//
// The run on Apache proves the cases' expectations. Where Tidemark differs on
// purpose, a case asserts Apache's result there.
package sdks

import (
	"errors"
	"flag"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
	"github.com/tidemarkmq/tidemark/test/sdks/sdk"
)

var (
	apache = flag.Bool("apache", false, "run on Apache RocketMQ, not on Tidemark")
	only   = flag.String("sdks", strings.Join(available, ","), "the SDKs to run")
)

// What the cases share. TestMain sets it up.
var suite struct {
	dir      string
	binary   string // the broker; empty on Apache
	server   *server
	sdks     []string
	drivers  map[string]*driver.Process // by SDK
	remoting *driver.Process            // a stock client of the older protocol
}

func TestMain(m *testing.M) {
	driver.ServeIfAsked()
	sdk.ServeIfAsked()
	// Cases mostly wait, so many can share a core.
	_ = flag.Set("test.parallel", "48")
	harness.Suite(func(dir string) (int, error) { return run(m, dir) })
}

func run(m *testing.M, dir string) (code int, err error) {
	suite.dir = dir
	suite.sdks, suite.drivers = strings.Split(*only, ","), map[string]*driver.Process{}
	for _, name := range suite.sdks {
		if suite.drivers[name], err = sdk.Launch(name, filepath.Join(suite.dir, name)); err != nil {
			return 0, err
		}
		defer suite.drivers[name].Kill()
	}

	if *apache {
		a, err := harness.StartApache(harness.ApacheOptions{Dir: filepath.Join(suite.dir, "apache"), Conf: apacheConfig, JVM: quickJVM})
		if err != nil {
			return 0, err
		}
		defer a.Kill()
		apacheServers = a
	} else if suite.binary, err = harness.Build(suite.dir); err != nil {
		return 0, err
	}
	if suite.server, err = startServer("shared", false); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, suite.server.stop()) }()

	if suite.remoting, err = driver.Launch(remotingClient, filepath.Join(suite.dir, "remoting"), suite.server.nameServer); err != nil {
		return 0, err
	}
	defer suite.remoting.Kill()
	return m.Run(), nil
}

// full lists the SDKs that have every feature, which Rust's release does not.
func full() []string {
	return slices.DeleteFunc(slices.Clone(suite.sdks), func(name string) bool { return name == sdk.Rust })
}
