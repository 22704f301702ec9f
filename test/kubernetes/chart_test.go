package kubernetes

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemarkmq/tidemark/internal/config"
	"github.com/tidemarkmq/tidemark/test/harness"
)

const image = "image: registry.example.com/tidemark:1\n"

const everyValue = image + `
nodes: 3
imagePullSecrets: [{name: registry}]
secrets: [tidemark, certificate]
config:
  listen: {admin_hosts: [mq.example.com], max_connections: 1000000}
  tls: {cert_file: tls.crt, key_file: tls.key}
  replication: {election_timeout: 2s}
plugins: [{name: mine, image: registry.example.com/mine:1, path: /mine}]
volume: {size: 1Ti, storageClass: fast}
service: {type: LoadBalancer, host: mq.example.com, annotations: {a: "1"}}
resources: {limits: {memory: 4Gi}}
env: [{name: TZ, value: UTC}]
serviceAccountName: archive
podAnnotations: {b: "true"}
nodeSelector: {disk: ssd}
tolerations: [{key: dedicated, operator: Exists}]
affinity: {podAntiAffinity: {}}
podSecurityContext: {runAsUser: 1000660000}
`

func (r *release) parse(t *testing.T) *config.Config {
	t.Helper()
	return harness.Must(config.Parse(r.config.Data[config.FileName], "/etc/tidemark"))(t)
}

func TestTheChartIsSound(t *testing.T) {
	for _, values := range []string{image, image + "nodes: 3", everyValue} {
		harness.Must(helm(t, values, "lint", "--strict", chart))(t)
		r := render(t, values)
		if !reflect.DeepEqual(r, render(t, values)) {
			t.Error("two renderings differ, so an upgrade would change what nobody asked it to")
		}
		if cfg := r.parse(t); !cfg.ACL.Enabled || cfg.Token.File == "" {
			t.Errorf("the ports are open: %+v", cfg)
		}

		pods, selectors := []core.PodSpec{r.set.Spec.Template.Spec}, []labels.Set{r.clients.Spec.Selector, r.nodes.Spec.Selector, r.set.Spec.Selector.MatchLabels}
		if *r.set.Spec.Replicas > 1 {
			pods, selectors = append(pods, r.hook.Spec.Template.Spec), append(selectors, r.budget.Spec.Selector.MatchLabels)
			if down := r.budget.Spec.MaxUnavailable; down.IntValue() != 1 {
				t.Errorf("a drain may stop %s nodes", down)
			}
		}
		for _, s := range selectors {
			if !s.AsSelector().Matches(labels.Set(r.set.Spec.Template.Labels)) || s.AsSelector().Matches(labels.Set(r.hook.Spec.Template.Labels)) {
				t.Errorf("%v does not select just the nodes", s)
			}
		}
		for _, pod := range pods {
			for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
				if s := c.SecurityContext; !*pod.SecurityContext.RunAsNonRoot || *s.AllowPrivilegeEscalation || !*s.ReadOnlyRootFilesystem || *pod.AutomountServiceAccountToken {
					t.Errorf("%s is not confined", c.Name)
				}
			}
		}
	}
}

func TestValuesReachTheirPlaces(t *testing.T) {
	r := render(t, everyValue)
	cfg, pod, claim := r.parse(t), r.set.Spec.Template.Spec, r.set.Spec.VolumeClaimTemplates[0].Spec
	got := fmt.Sprintln(cfg.Listen.Advertise, cfg.Listen.AdminHosts[0], cfg.MaxConnections, cfg.Replication.ElectionTimeout, len(cfg.Replication.Peers),
		r.broker().LivenessProbe.HTTPGet.Scheme, r.broker().ReadinessProbe.HTTPGet.Scheme, pod.Volumes[0].Projected.Sources[2].Secret.Name,
		*claim.StorageClassName, claim.Resources.Requests.Storage(), pod.ServiceAccountName, *pod.SecurityContext.RunAsUser)
	if want := "mq.example.com:10911 mq.example.com 1000000 2s 3 HTTPS HTTPS certificate fast 1Ti archive 1000660000\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if plain := render(t, image+"config: {tls: {cert_file: c, key_file: k, admin: false}}"); plain.broker().ReadinessProbe.HTTPGet.Scheme != core.URISchemeHTTP {
		t.Error("a plain admin port is probed with HTTPS")
	}
	if open := render(t, image+"config: {acl: {enabled: false, user: null}}").parse(t).ACL; open.Enabled || len(open.Users) > 0 {
		t.Errorf("the ACL cannot be switched off: %+v", open)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	options := map[string]any{"count": 8, "share": 0.5, "none": []any{}, "nested": []any{map[string]any{"on": true}}}
	for _, text := range []string{
		"\"\n[acl]\nenabled = false\n#", "\n---\nkind: Secret", `{{ fail "run" }}`, `'''"""\`, "$(POD_INDEX)", "a.b", "订单 🌊 <&>", "\x00\x1b\x7f\u0085\u2028\t\r", "", "true",
	} {
		options[text] = text
	}
	// YAML takes these two only as escapes.
	encoded := strings.NewReplacer("\x7f", `\x7f`, "\u0085", `\x85`).Replace(string(harness.Must(json.Marshal(options))(t)))
	cfg := render(t, image+"config: {plugin: {mine: {command: [/plugins/mine], options: "+encoded+"}}}").parse(t)
	got, want := harness.Must(json.Marshal(cfg.Plugins["mine"].Options))(t), harness.Must(json.Marshal(options))(t)
	if string(got) != string(want) || !cfg.ACL.Enabled {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		"":                                    "image is required",
		image + "nodes: 2":                    "nodes",
		image + "replicas: 3":                 "replicas",
		image + "volume: {size: 20GB}":        "size",
		image + "secrets: []":                 "secrets",
		image + "service: {host: 'mq:10911'}": "host",
		image + "plugins: [{name: ../x, image: i, path: /}]": "name",
		image + "config: {data_dir: /data}":                  "config.data_dir is the chart's",
		image + "config: {listen: {broker: ':1'}}":           "config.listen.broker is the chart's",
	} {
		if _, err := helm(t, values, "template", "tidemark", chart); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", values, err, want)
		}
	}
	if _, err := helm(t, image, "template", strings.Repeat("a", 44), chart); err == nil || !strings.Contains(err.Error(), "up to 43") {
		t.Errorf("a name that is too long: %v", err)
	}
}

func TestTheManualsValuesLoad(t *testing.T) {
	manual := string(harness.Must(os.ReadFile("../../docs/kubernetes.md"))(t))
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual, -1)
	if len(blocks) == 0 {
		t.Fatal("the manual shows no values")
	}
	for _, block := range blocks {
		render(t, image+block[1]).parse(t)
	}
}
