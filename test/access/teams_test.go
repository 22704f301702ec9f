package access

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/eventually"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
)

// namedTokens has no admin.token_file. Each token's secret is hush and its name.
const namedTokens = `
[admin.token]
root = { token_env = "TOKEN_root", role = "admin" }
oncall = { token_env = "TOKEN_oncall", role = "operate" }
viewer = { token_env = "TOKEN_viewer", role = "read" }
prometheus = { token_env = "TOKEN_prometheus", role = "metrics" }
shop = { token_env = "TOKEN_shop", role = "operate", groups = ["shop-*"], topics = ["orders*", "T*"] }
`

func withTokens(t *testing.T, toml string) harness.Options {
	o := harness.Options{Binary: binary, Dir: t.TempDir(), TOML: toml}
	for _, name := range []string{"root", "oncall", "viewer", "prometheus", "shop"} {
		o.Env = append(o.Env, "TOKEN_"+name+"="+hush+name)
	}
	return o
}

func startWithTokens(t *testing.T, more string) *broker {
	t.Helper()
	b := prepare(t, namedTokens+more)
	b.Env = withTokens(t, "").Env
	must(t, b.Start())
	return b
}

// open makes a request such as "POST /reload" with a token. It claims to be somebody else.
func (b *broker) open(token, request, body string) *http.Response {
	b.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	if path != "/metrics" {
		path = adminapi.Prefix + path
	}
	r, err := http.NewRequestWithContext(b.t.Context(), method, "http://"+b.Admin+path, strings.NewReader(body))
	must(b.t, err)
	r.Header.Set("Authorization", "Bearer "+hush+token)
	r.Header.Set(adminapi.ActorHeader, "impostor")
	response, err := http.DefaultClient.Do(r)
	must(b.t, err)
	return response
}

// ask gives the answer to a request, or the first line of an endless one.
func (b *broker) ask(token, request, body string) (status int, answer string) {
	b.t.Helper()
	response := b.open(token, request, body)
	defer response.Body.Close()
	if response.Request.Method == http.MethodGet && response.Header.Get("Content-Type") == "application/x-ndjson" {
		return response.StatusCode, harness.Must(bufio.NewReader(response.Body).ReadString('\n'))(b.t)
	}
	return response.StatusCode, string(harness.Must(io.ReadAll(response.Body))(b.t))
}

// expect requires a status, and some words in the answer.
func (b *broker) expect(token, request, body string, status int, words string) {
	b.t.Helper()
	if got, answer := b.ask(token, request, body); got != status || !strings.Contains(answer, words) {
		b.t.Errorf("%s %s by %s: want %d and %q, got %d, %s", request, body, token, status, words, got, answer)
	}
}

func answerTo[T any](b *broker, token, request, body string) (result T) {
	b.t.Helper()
	status, answer := b.ask(token, request, body)
	if status != http.StatusOK {
		b.t.Fatalf("%s %s by %s: %d, %s", request, body, token, status, answer)
	}
	must(b.t, json.Unmarshal([]byte(answer), &result))
	return result
}

func (b *broker) place(token, group, topic, to string, execute bool) adminapi.Plan {
	b.t.Helper()
	return answerTo[adminapi.Plan](b, token, "POST /groups/"+group+"/reset", fmt.Sprintf(`{"topic":%q,"to":%q,"new":true,"execute":%v}`, topic, to, execute))
}

// theirs is in every name and text of the other team, but for the name of its topic ledger, to which the group shop-audit subscribes.
const theirs = "zebra"

// teams is a cluster of two brokers that the shop shares with another team.
type teams struct {
	near, far *broker
	offsetIDs map[string]string // of a message on near, by topic
}

func startTeams(t *testing.T) teams {
	ctx, near := t.Context(), startWithTokens(t, "[policy]\nshadow = 'legacy'\n")
	c, conn := near.connect(client.Access{})
	s := teams{near: near, offsetIDs: map[string]string{}}
	for topic, text := range map[string]string{"orders": "ours", "orders-old": "ours", "ledger": theirs, "zebra-wages": theirs} {
		must(t, c.CreateTopic(ctx, topic, 1))
		m := client.Message{Body: []byte(text + "-body"), Keys: []string{text + "-key"}, Properties: message.Properties(nil).With("P", text)}
		s.offsetIDs[topic] = harness.Must(harness.Must(c.Producer(ctx, topic))(t).Send(ctx, m))(t).OffsetID
	}
	s.far = startWithTokens(t, fmt.Sprintf("[cluster]\nbroker_name = 'far'\nname_servers = [%q]\n", near.NameServer))
	for _, b := range []*broker{near, s.far} {
		eventually.True(t, "the other broker", func() bool {
			return len(answerTo[adminapi.TopicChange](b, "root", "POST /topics/orders/create", "").Brokers) == 2
		})
	}
	for _, topic := range []string{"orders", "zebra-wages"} {
		near.expect("root", "POST /topics/"+topic+"/create", `{"queues":1,"at_once":true,"execute":true}`, 200, "")
	}
	for _, p := range [][2]string{
		{"shop-a", "orders"}, {"shop-a", "orders-old"}, {"shop-audit", "ledger"},
		{"zebra-payroll", "orders"}, {"zebra-payroll", "orders-old"}, {"zebra-payroll", "zebra-wages"},
	} {
		near.place("root", p[0], p[1], "earliest", true)
	}
	s.far.expect("root", "POST /groups/zebra-far/reset", `{"topic":"orders","broker":"far","to":"earliest","new":true,"execute":true}`, 200, "")

	// Members that disagree give the doctor something to find, and orders-old becomes dormant.
	for _, group := range []string{"shop-a", "zebra-payroll"} {
		for _, tags := range []string{"a", "*"} {
			member := harness.Must(client.Dial(ctx, near.Address, client.Options{}))(t)
			t.Cleanup(member.Close)
			for _, topic := range []string{"orders-old", "orders"} {
				must(t, member.DoJSON(ctx, remoting.Heartbeat, remoting.HeartbeatData{ClientID: group + tags, Consumers: []remoting.ConsumerData{{
					Group: group, Type: remoting.PushConsumer, Model: remoting.Clustering, Subscriptions: []remoting.Subscription{{Topic: topic, Expression: tags}},
				}}}, nil))
			}
		}
	}
	for group, topic := range map[string]string{"shop-a": "orders", "shop-audit": "ledger", "zebra-payroll": "zebra-wages"} {
		_, handle, err := message.ParseOffsetID(s.offsetIDs[topic])
		must(t, err)
		_, err = conn.Do(ctx, remoting.SendBack, nil, text("group", group), number("offset", handle), number("delayLevel", -1))
		must(t, err)
	}
	return s
}

func deadLettersOf(group string) string {
	return "GET /messages?topic=" + url.QueryEscape(message.DeadLetterPrefix+group)
}
