// Package interop runs stock RocketMQ clients against the broker.
//
//	go test ./interop                         the Go client
//	go test -tags java ./interop              also Java 4.7.1, 4.9.8, 5.5.0, and Spring Boot
//	go test -tags java ./interop -apache      the same cases on Apache RocketMQ
//	go test -tags long ./interop -run Stock   older and other clients, as they come
//
// The run on Apache proves the cases' expectations. Where Tidemark differs on
// purpose, a case asserts Apache's result there.
package interop

import (
	"errors"
	"flag"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

var apache = flag.Bool("apache", false, "run on Apache RocketMQ, not on Tidemark")

// What the cases share. TestMain sets it up.
var suite struct {
	dir    string
	binary string // the broker; empty on Apache
	server server

	mu   sync.Mutex
	jvms map[string]*driver.Process // by client
}

// server is a name server and its broker.
type server struct {
	nameServer, address string
	tidemark            *harness.Broker // nil on Apache
}

const sharedConfig = `
[[policy.rule]]
group = "legacy-*"
use = "legacy"

[transactions]
check_interval = "3s"
`

// Apache has these features switched off by default, and sheds load on a busy machine.
var apacheConfig = []string{
	"enablePropertyFilter=true", "recallMessageEnable=true", "traceTopicEnable=true", "transactionCheckInterval=3000",
	"brokerFastFailureEnable=false", "osPageCacheBusyTimeOutMills=60000", "mappedFileSizeCommitLog=134217728",
}

func TestMain(m *testing.M) {
	driver.ServeIfAsked()
	// Cases mostly wait for the clients' timers, so many can share a core.
	_ = flag.Set("test.parallel", "48")
	harness.Suite(func(dir string) (int, error) { return run(m, dir) })
}

func run(m *testing.M, dir string) (code int, err error) {
	suite.dir = dir
	suite.jvms = map[string]*driver.Process{}
	defer func() {
		for _, jvm := range suite.jvms {
			jvm.Kill()
		}
	}()

	if *apache {
		a, err := harness.StartApache(harness.ApacheOptions{
			Dir: filepath.Join(suite.dir, "apache"), Conf: apacheConfig, JVM: []string{"-XX:TieredStopAtLevel=1"},
		})
		if err != nil {
			return 0, err
		}
		defer a.Kill()
		suite.server = server{nameServer: a.NameServer, address: a.Address}
	} else {
		if suite.binary, err = harness.Build(suite.dir); err != nil {
			return 0, err
		}
		var b *harness.Broker
		if b, err = harness.Start(harness.Options{Binary: suite.binary, Dir: filepath.Join(suite.dir, "tidemark"), TOML: sharedConfig}); err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, b.Stop()) }()
		suite.server = server{b.NameServer, b.Address, b}
	}
	if err := startJava(); err != nil {
		return 0, err
	}
	return m.Run(), nil
}
