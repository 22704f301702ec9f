package kubernetes

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tidemarkmq/tidemark/internal/eventually"
	"github.com/tidemarkmq/tidemark/test/harness"
)

// haste is how many times as often as the chart says that pods are probed.
const haste = 10

// cluster does with a release what Kubernetes documents that it would. In the text of files and commands,
// it puts directories of its own for mount paths, and loopback addresses for names and for 0.0.0.0.
type cluster struct {
	*testing.T
	*release
	dir     string
	network string            // the first three numbers of each address
	files   map[string]string // where the images' files are
	secrets map[string]map[string]string
	pods    [3]atomic.Pointer[pod]
}

type pod struct {
	harness.Program
	index   int
	spec    core.PodSpec
	volumes map[string]string
	ready   atomic.Bool
	unwatch func()
}

func newCluster(t *testing.T, secrets map[string]map[string]string, images map[string]string) *cluster {
	var random [2]byte
	_, _ = rand.Read(random[:]) // it never fails
	c := &cluster{T: t, network: fmt.Sprintf("127.%d.%d.", 1+random[0]%254, random[1]), files: map[string]string{}, secrets: secrets}
	c.dir = harness.Must(os.MkdirTemp("", "pods"))(t) //nolint:usetesting // another user must be able to enter it
	t.Cleanup(func() { check(t, os.RemoveAll(c.dir)) })
	check(t, os.Chmod(c.dir, 0o755))
	for path, program := range images {
		c.files[path] = filepath.Join(c.dir, filepath.Base(path))
		check(t, exec.Command("install", program, c.files[path]).Run())
	}
	return c
}

func (c *cluster) serviceIP() string      { return c.network + "100" }
func (c *cluster) podIP(index int) string { return fmt.Sprint(c.network, 1+index) }

func (c *cluster) address(p *pod, port intstr.IntOrString) string {
	for _, named := range p.spec.Containers[0].Ports {
		if named.Name == port.StrVal {
			return fmt.Sprint(c.podIP(p.index), ":", named.ContainerPort)
		}
	}
	c.Errorf("the pod has no port %s", port.StrVal)
	return c.podIP(p.index) + ":1"
}

// install opens the clients' Service, which leads to the pods that are ready, and starts the pods.
func (c *cluster) install(r *release) {
	c.release = r
	for _, port := range r.clients.Spec.Ports {
		c.Cleanup(harness.Must(harness.Balance(fmt.Sprint(c.serviceIP(), ":", port.Port), func() (targets []string) {
			for i := range c.pods {
				if p := c.pods[i].Load(); p != nil && p.ready.Load() {
					targets = append(targets, c.address(p, port.TargetPort))
				}
			}
			return targets
		}))(c))
	}
	for i := range c.replicas() {
		if c.start(i); r.set.Spec.PodManagementPolicy != apps.ParallelPodManagement {
			c.awaitReady(i)
		}
	}
}

func (c *cluster) replicas() int { return int(*c.set.Spec.Replicas) }

// mount makes a pod's volumes. Only those that are claimed outlast it.
func (c *cluster) mount(index int, spec core.PodSpec) *pod {
	p := &pod{index: index, spec: spec, volumes: map[string]string{}}
	give := func(path string, mode os.FileMode) {
		if check(c.T, os.Chmod(path, mode)); os.Getuid() == 0 {
			check(c.T, os.Chown(path, 0, int(*spec.SecurityContext.FSGroup)))
		}
	}
	for _, claim := range c.set.Spec.VolumeClaimTemplates {
		p.volumes[claim.Name] = filepath.Join(c.dir, fmt.Sprint(claim.Name, index))
		check(c.T, os.MkdirAll(filepath.Join(p.volumes[claim.Name], "lost+found"), 0o700))
		give(p.volumes[claim.Name], 0o770)
	}
	for _, v := range spec.Volumes {
		p.volumes[v.Name] = harness.Must(os.MkdirTemp(c.dir, v.Name))(c)
		give(p.volumes[v.Name], 0o770)
	}
	for _, v := range spec.Volumes {
		if v.Projected == nil {
			continue
		}
		for _, source := range v.Projected.Sources {
			files := c.config.Data
			if source.Secret != nil {
				files = c.secrets[source.Secret.Name]
			} else if source.ConfigMap.Name != c.config.Name {
				c.Fatalf("there is no ConfigMap %s", source.ConfigMap.Name)
			}
			for name, text := range files {
				file := filepath.Join(p.volumes[v.Name], name)
				check(c.T, os.WriteFile(file, []byte(c.translate(p, spec.Containers[0], text)), 0o600))
				give(file, os.FileMode(*v.Projected.DefaultMode))
			}
		}
		give(p.volumes[v.Name], 0o750)
	}
	return p
}

func (c *cluster) translate(p *pod, container core.Container, text string) string {
	pairs := []string{"0.0.0.0", c.podIP(p.index), c.clients.Name + domain, c.serviceIP()}
	if c.nodes.Name == c.set.Spec.ServiceName && c.nodes.Spec.ClusterIP == core.ClusterIPNone && c.nodes.Spec.PublishNotReadyAddresses {
		for i := range c.replicas() {
			pairs = append(pairs, fmt.Sprintf("%s-%d.%s%s", c.set.Name, i, c.nodes.Name, domain), c.podIP(i))
		}
		pairs = append(pairs, c.nodes.Name+domain, c.podIP(0))
	}
	for _, m := range container.VolumeMounts {
		pairs = append(pairs, m.MountPath, p.volumes[m.Name])
	}
	for path, file := range c.files {
		pairs = append(pairs, path, file)
	}
	if text = strings.NewReplacer(pairs...).Replace(text); strings.Contains(text, ".svc") {
		c.Fatalf("a name would not resolve:\n%s", text)
	}
	return text
}

// command runs in a container of p: as the pod's user, if the test may switch users, and with no other environment than the pod's.
func (c *cluster) command(p *pod, container core.Container, words ...string) *exec.Cmd {
	var args []string
	for _, word := range words {
		args = append(args, c.translate(p, container, word))
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = c.translate(p, container, container.WorkingDir), []string{"TMPDIR=" + c.translate(p, container, "/tmp")}
	var references []string
	for _, v := range container.Env {
		value := strings.NewReplacer(references...).Replace(v.Value)
		if v.ValueFrom != nil && v.ValueFrom.FieldRef.FieldPath == "metadata.labels['"+apps.PodIndexLabel+"']" {
			value = fmt.Sprint(p.index)
		}
		references, cmd.Env = append(references, "$("+v.Name+")", value), append(cmd.Env, v.Name+"="+value)
	}
	if user := p.spec.SecurityContext; os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(*user.RunAsUser), Gid: uint32(*user.RunAsGroup), Groups: []uint32{uint32(*user.FSGroup)}}}
	}
	return cmd
}

func (c *cluster) run(p *pod, container core.Container, words ...string) (string, error) {
	cmd, complaint := c.command(p, container, words...), new(strings.Builder)
	cmd.Stderr = complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s%s", words, err, out, complaint)
	}
	return string(out), nil
}

// exec is "kubectl exec POD -- broker".
func (c *cluster) exec(index int, args ...string) string {
	c.Helper()
	p := c.pods[index].Load()
	return harness.Must(c.run(p, p.spec.Containers[0], append([]string{"/usr/bin/broker"}, args...)...))(c)
}

// runHook runs the Job that Helm runs before an upgrade, with more arguments.
func (c *cluster) runHook(more ...string) error {
	spec := c.hook.Spec.Template.Spec
	_, err := c.run(c.mount(len(c.pods), spec), spec.Containers[0], append(spec.Containers[0].Command, more...)...)
	return err
}

func (c *cluster) start(index int) {
	p := c.mount(index, c.set.Spec.Template.Spec)
	for _, container := range p.spec.InitContainers {
		harness.Must(c.run(p, container, container.Command...))(c)
	}
	broker := p.spec.Containers[0]
	p.Program = harness.Must(harness.Spawn(c.command(p, broker, broker.Command...), filepath.Join(c.dir, fmt.Sprint("log", index))))(c)

	ctx, cancel := context.WithCancel(c.Context())
	var probing sync.WaitGroup
	probing.Go(func() { c.probe(ctx, p, broker.ReadinessProbe, p.ready.Store) })
	probing.Go(func() {
		c.probe(ctx, p, broker.LivenessProbe, func(live bool) {
			if !live {
				c.Errorf("pod %d would be killed:\n%s", index, p.Log())
			}
		})
	})
	p.unwatch = func() { cancel(); probing.Wait() }
	c.Cleanup(func() { p.unwatch(); p.Kill() })
	c.pods[index].Store(p)
}

// probe reports each success, and each failure once they have lasted for as long as the chart allows.
func (c *cluster) probe(ctx context.Context, p *pod, probe *core.Probe, report func(bool)) {
	client := http.Client{Timeout: time.Duration(probe.TimeoutSeconds) * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	period := time.Duration(probe.PeriodSeconds) * time.Second
	for passed := time.Now(); ctx.Err() == nil; {
		response, err := client.Get("http://" + c.address(p, probe.HTTPGet.Port) + probe.HTTPGet.Path)
		if err == nil {
			response.Body.Close()
		}
		if err == nil && response.StatusCode == http.StatusOK {
			passed = time.Now()
			report(true)
		} else if time.Since(passed) >= time.Duration(probe.FailureThreshold)*period {
			report(false)
		}
		select {
		case <-ctx.Done():
		case <-time.After(period / haste):
		}
	}
}

func (c *cluster) awaitReady(index int) {
	c.Helper()
	p := c.pods[index].Load()
	eventually.True(c, fmt.Sprint("pod ", index, " to be ready"), func() bool {
		select {
		case <-p.Done():
			c.Fatalf("pod %d has ended:\n%s", index, p.Log())
		default:
		}
		return p.ready.Load()
	})
}

// delete takes a pod out of the Service at once, so the pause before SIGTERM has nothing to wait for.
func (c *cluster) delete(index int) {
	c.Helper()
	p := c.pods[index].Swap(nil)
	p.unwatch()
	if err := p.Stop(); err != nil {
		c.Fatalf("pod %d did not stop cleanly: %v\n%s", index, err, p.Log())
	}
}
