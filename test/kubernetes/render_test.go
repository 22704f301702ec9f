package kubernetes

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/tidemarkmq/tidemark/test/harness"
)

const (
	chart     = "../../packaging/helm/tidemark"
	namespace = "shop"
	domain    = "." + namespace + ".svc.cluster.local"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// helm has an empty home and no kubeconfig. Its commands lint and template use no cluster.
func helm(t *testing.T, values string, args ...string) (string, error) {
	home := t.TempDir()
	file := filepath.Join(home, "values.yaml")
	check(t, os.WriteFile(file, []byte(values), 0o600))
	cmd := exec.Command(harness.Must(harness.Install("helm"))(t), append(args, "--namespace", namespace, "--kube-version", "1.30.0", "--values", file)...)
	var complaint bytes.Buffer
	cmd.Env, cmd.Stderr = []string{"HOME=" + home, "KUBECONFIG=" + os.DevNull}, &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s%s", err, out, &complaint)
	}
	return string(out), nil
}

// release is what the chart renders.
type release struct {
	config         core.ConfigMap
	clients, nodes core.Service
	set            apps.StatefulSet
	budget         policy.PodDisruptionBudget
	hook           batch.Job
}

// render decodes as an API server does when it is strict. It fails on any other object, such as a Secret.
func render(t *testing.T, values string) *release {
	t.Helper()
	r := new(release)
	objects := map[string]any{
		"v1 ConfigMap tidemark": &r.config, "v1 Service tidemark": &r.clients, "v1 Service tidemark-nodes": &r.nodes, "apps/v1 StatefulSet tidemark": &r.set,
		"policy/v1 PodDisruptionBudget tidemark": &r.budget, "batch/v1 Job tidemark-check": &r.hook,
	}
	for document := range strings.SplitSeq(harness.Must(helm(t, values, "template", "tidemark", chart))(t), "\n---\n") {
		var head meta.PartialObjectMetadata
		check(t, yaml.Unmarshal([]byte(document), &head))
		name := head.APIVersion + " " + head.Kind + " " + head.Name
		if objects[name] == nil {
			t.Fatalf("the chart has an unexpected %s:\n%s", name, document)
		}
		faults, err := json.UnmarshalStrict(harness.Must(yaml.YAMLToJSONStrict([]byte(document)))(t), objects[name])
		if delete(objects, name); err != nil || len(faults) > 0 {
			t.Fatalf("%s: %v %v", name, err, faults)
		}
	}
	return r
}

func (r *release) broker() *core.Container { return &r.set.Spec.Template.Spec.Containers[0] }
