package harness

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// ApacheOptions describe Apache RocketMQ's name server and one broker.
type ApacheOptions struct {
	Dir            string   // gets configuration, data and logs; made if missing
	Heap           string   // the broker's; "512m" if empty
	Conf           []string // lines for broker.conf, which override the harness's own
	JVM            []string // further flags for the broker's JVM
	Version        string   // ApacheVersion if empty; 4.x listens on every interface
	NameServerOnly bool     // start no broker
}

// Apache is a running Apache RocketMQ.
type Apache struct {
	NameServer, Address string // host:port

	processes []*process // the name server, then the broker
}

// StartApache returns once Apache RocketMQ can serve clients. Its broker binds
// the replication port on every interface, and has no setting against that.
func StartApache(o ApacheOptions) (*Apache, error) {
	version := cmp.Or(o.Version, ApacheVersion)
	classPath, err := ClassPath("org.apache.rocketmq:rocketmq-broker:"+version, "org.apache.rocketmq:rocketmq-namesrv:"+version)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if strings.HasPrefix(version, "4.") { // whose jars hold no configuration for their logs
		if err := os.MkdirAll(filepath.Join(dir, "conf"), 0o700); err != nil {
			return nil, err
		}
		for _, name := range []string{"logback_namesrv.xml", "logback_broker.xml"} {
			if err := os.WriteFile(filepath.Join(dir, "conf", name), []byte("<configuration/>\n"), 0o600); err != nil {
				return nil, err
			}
		}
	}
	first, err := freePorts(4)
	if err != nil {
		return nil, err
	}
	// The broker also listens two below its port.
	namePort, brokerPort, replicationPort := first+1, first+2, first+3
	a := &Apache{NameServer: loopback(namePort), Address: loopback(brokerPort)}

	run := func(name, class string, flags, conf []string) error {
		confFile, log := filepath.Join(dir, name+".conf"), filepath.Join(dir, name+".log")
		if err := os.WriteFile(confFile, []byte("bindAddress=127.0.0.1\n"+strings.Join(conf, "\n")+"\n"), 0o600); err != nil {
			return err
		}
		if err := os.WriteFile(log, nil, 0o600); err != nil {
			return err
		}
		p, err := spawn(Java(dir, classPath, append(flags, class, "-c", confFile)...), log)
		if err != nil {
			return err
		}
		a.processes = append(a.processes, p)
		return p.await(20*time.Millisecond, func() bool {
			out, _ := os.ReadFile(log)
			return bytes.Contains(out, []byte("boot success"))
		})
	}

	err = run("namesrv", "org.apache.rocketmq.namesrv.NamesrvStartup", []string{"-Xmx256m"}, []string{fmt.Sprint("listenPort=", namePort)})
	if err == nil && !o.NameServerOnly {
		heap := cmp.Or(o.Heap, "512m")
		err = run("broker", "org.apache.rocketmq.broker.BrokerStartup",
			append([]string{"-Xms" + heap, "-Xmx" + heap, "-XX:+UseG1GC"}, o.JVM...),
			append([]string{
				"brokerName=broker-a", "brokerIP1=127.0.0.1", "brokerIP2=127.0.0.1",
				fmt.Sprint("listenPort=", brokerPort), fmt.Sprint("haListenPort=", replicationPort),
				"namesrvAddr=" + a.NameServer, "storePathRootDir=" + filepath.Join(dir, "store"),
			}, o.Conf...))
	}
	if err != nil {
		a.Kill()
		return nil, err
	}
	return a, nil
}

// Pids lists the name server's process id, and then the broker's.
func (a *Apache) Pids() []int {
	var pids []int
	for _, p := range a.processes {
		pids = append(pids, p.pid())
	}
	return pids
}

// Stop lets the servers save their data and exit, which takes them some seconds.
func (a *Apache) Stop() {
	for i := len(a.processes) - 1; i >= 0; i-- {
		_ = a.processes[i].stop() // a JVM always reports SIGTERM as a failure
	}
}

// Kill ends the servers at once.
func (a *Apache) Kill() {
	for _, p := range a.processes {
		p.kill()
	}
}
