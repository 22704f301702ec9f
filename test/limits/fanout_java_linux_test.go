//go:build java && long

package limits

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tidemarkmq/tidemark/test/harness"
)

func TestMemoryWithOneLargeMessageForStockJavaConsumers(t *testing.T) {
	home := t.TempDir()
	classPath := harness.Must(harness.ClientClassPath(harness.ApacheVersion))(t)
	classPath = harness.Must(harness.Compile(filepath.Join(home, "classes"), classPath, "testdata/Fan.java"))(t)
	for _, connections := range []int{1, 10} { // each costs the JVM dozens of threads
		t.Run(fmt.Sprint("on ", connections), func(t *testing.T) {
			f := startFan(t)
			out, err := harness.Java(home, classPath, "-Xmx4g", "-XX:TieredStopAtLevel=1", "-Drocketmq.namesrv.addr="+f.broker.NameServer,
				"Fan", f.broker.NameServer, fanQueue.Topic, fmt.Sprint(fanGroups), fmt.Sprint(connections), fmt.Sprint(fanBody)).CombinedOutput()
			if err != nil {
				f.Errorf("%v: %s", err, out)
			}
			if f.logged("closing a connection") > 0 {
				f.Errorf("a reader was cut off:\n%s", f.broker.Log())
			}
		})
	}
}
