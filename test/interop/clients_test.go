package interop

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// The stock clients.
const (
	golang = "go"
	java47 = "4.7.1"
	java49 = "4.9.8"
	java55 = "5.5.0"
)

var (
	everyClient    = []string{golang, java47, java49, java55}
	currentClients = []string{golang, java49, java55}
)

// built keeps the clients that this build's tags allow.
func built(clients []string) []string {
	return slices.DeleteFunc(slices.Clone(clients), func(c string) bool { return c != golang && !withJava })
}

// startJava starts one JVM for each release, which all cases share. It comes
// before the cases, whose many threads would starve a JVM that is starting.
func startJava() error {
	versions := built([]string{java47, java49, java55})
	errs := make([]error, len(versions))
	var starts sync.WaitGroup
	for i, version := range versions {
		starts.Go(func() { errs[i] = startRelease(version) })
	}
	starts.Wait()
	return errors.Join(errs...)
}

func startRelease(version string) error {
	classPath, err := harness.ClientClassPath(version)
	if err != nil {
		return err
	}
	jvm, err := startJVM(version, classPath, "Driver")
	if err != nil {
		return err
	}
	return warmUp(jvm)
}

// warmUp loads the client's classes, which otherwise happens inside the 3 s
// timeouts of the first cases.
func warmUp(jvm *driver.Process) error {
	name := unique("warm-up")
	producer := &driver.Client{Kind: driver.Producer, NameServer: suite.server.nameServer, Group: name}
	if _, err := jvm.Call(driver.Request{Op: "start", Name: name, Client: producer}); err != nil {
		return err
	}
	// This send may well time out.
	_, _ = jvm.Call(driver.Request{Op: "send", Name: name, Mode: "sync", Messages: []driver.Message{{Topic: name, Queue: -1, Body: name}}})
	_, err := jvm.Call(driver.Request{Op: "stop", Name: name})
	return err
}

// startJVM compiles and runs a class of testdata until the suite ends.
func startJVM(name, classPath, class string, args ...string) (*driver.Process, error) {
	home := filepath.Join(suite.dir, "java-"+name)
	classPath, err := harness.Compile(filepath.Join(home, "classes"), classPath, "testdata/Lines.java", "testdata/"+class+".java")
	if err != nil {
		return nil, err
	}
	args = append([]string{
		"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dio.netty.allocator.type=unpooled",
		// A client with no address at all would look for one on the web.
		"-Drocketmq.namesrv.addr=" + suite.server.nameServer,
		"interop." + class,
	}, args...)
	jvm, err := driver.Start(harness.Java(home, classPath, args...), filepath.Join(home, "stderr.log"))
	if err == nil {
		suite.mu.Lock()
		defer suite.mu.Unlock()
		suite.jvms[name] = jvm
	}
	return jvm, err
}

// driver returns the process in which the scene's clients live. The Go client
// keeps state in globals, so each case has a process of its own for it.
func (s *scene) driver() *driver.Process {
	s.Helper()
	if s.process != nil {
		return s.process
	}
	if s.client != golang {
		suite.mu.Lock()
		defer suite.mu.Unlock()
		return suite.jvms[s.client]
	}
	home := harness.Must(os.MkdirTemp(suite.dir, "go-"+s.group+"-"))(s)
	cmd := harness.Must(driver.GoCommand(home))(s)
	s.process = harness.Must(driver.Start(cmd, filepath.Join(home, "stderr.log")))(s)
	s.Cleanup(s.process.Kill)
	return s.process
}
