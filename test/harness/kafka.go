package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// KafkaVersion is the release of Kafka that Tidemark is compared with.
const KafkaVersion = "4.4.0"

// KafkaClassPath returns the class path of Kafka's server, with a logger, which it does not bring.
func KafkaClassPath() (string, error) {
	return ClassPath("org.apache.kafka:kafka_2.13:"+KafkaVersion, "org.slf4j:slf4j-simple:1.7.36")
}

// StartKafka runs one node that is both broker and controller. conf has more lines for
// its server.properties. Its two listeners are on loopback. It has no JMX port, which only
// Kafka's scripts turn on, and it looks up names in a file of its own.
func StartKafka(dir, heap string, conf ...string) (*Server, error) {
	classPath, err := KafkaClassPath()
	if err != nil {
		return nil, err
	}
	port, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	address, controller := loopback(port), loopback(port+1)
	listeners := "PLAINTEXT://" + address + ",CONTROLLER://" + controller
	properties := append([]string{
		"process.roles=broker,controller", "node.id=1", "log.dirs=store",
		"listeners=" + listeners, "advertised.listeners=" + listeners,
		"controller.listener.names=CONTROLLER", "controller.quorum.voters=1@" + controller,
		"offsets.topic.replication.factor=1",
	}, conf...)
	for name, text := range map[string]string{"server.properties": strings.Join(properties, "\n"), "hosts": "127.0.0.1 localhost " + host} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text+"\n"), 0o600); err != nil {
			return nil, err
		}
	}
	java := func(args ...string) *exec.Cmd {
		cmd := exec.Command("java", append([]string{"-cp", classPath, "-Djdk.net.hosts.file=hosts", "-Djava.net.preferIPv4Stack=true"}, args...)...)
		cmd.Dir = dir
		return cmd
	}
	const clusterID = "dGlkZW1hcmstYmVuY2gtMQ" // any 16 bytes, in base 64
	if out, err := java("kafka.tools.StorageTool", "format", "-t", clusterID, "-c", "server.properties").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("formatting Kafka's store: %w\n%s", err, out)
	}
	// The flags are those of Kafka's kafka-run-class.sh.
	return startServer(java("-Xms"+heap, "-Xmx"+heap, "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
		"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "kafka.Kafka", "server.properties"),
		address, "Kafka Server started", 20*time.Millisecond)
}
