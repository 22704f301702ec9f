package driver

import (
	"os"
	"path/filepath"

	"github.com/tidemarkmq/tidemark/test/harness"
)

// Go names the Go client, where any other name is a release of the Java client.
const Go = "go"

// Launch runs the driver of a client, with its files and logs under home.
// A Java client that is given no address uses nameServer, where it would otherwise look for one on the web.
func Launch(client, home, nameServer string) (*Process, error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	log := filepath.Join(home, "stderr.log")
	if client == Go {
		cmd, err := GoCommand(home)
		if err != nil {
			return nil, err
		}
		return Start(cmd, log)
	}
	root, err := harness.Root()
	if err != nil {
		return nil, err
	}
	classPath, err := harness.ClientClassPath(client)
	if err != nil {
		return nil, err
	}
	sources := filepath.Join(root, "test", "interop", "testdata")
	classPath, err = harness.Compile(filepath.Join(home, "classes"), classPath, filepath.Join(sources, "Lines.java"), filepath.Join(sources, "Driver.java"))
	if err != nil {
		return nil, err
	}
	return Start(harness.Java(home, classPath, "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-Dio.netty.allocator.type=unpooled", "-Drocketmq.namesrv.addr="+nameServer, "interop.Driver"), log)
}
