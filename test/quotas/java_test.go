//go:build java

package quotas

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidemarkmq/tidemark/test/harness"
)

func TestTheJavaClients(t *testing.T) {
	t.Parallel()
	for version, pops := range map[string]bool{"4.9.8": false, "5.5.0": true} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			stockClient(t, true, pops, func(b broker, home string) *exec.Cmd {
				jars := harness.Must(harness.ClientClassPath(version))(t)
				classPath := harness.Must(harness.Compile(filepath.Join(home, "classes"), jars, "../interop/testdata/Lines.java", "../interop/testdata/Driver.java"))(t)
				return harness.Java(home, classPath, "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Drocketmq.namesrv.addr="+b.NameServer, "interop.Driver")
			})
		})
	}
}
