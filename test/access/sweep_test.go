package access

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/test/harness"
)

// slot is a place in a request: in its path, its query or its body.
type slot struct{ in, name string }

// filling is what a request has in its slots.
type filling map[slot]any

func (f filling) with(s slot, value any) filling {
	f = maps.Clone(f)
	f[s] = value
	return f
}

func (f filling) request(route string) (request, body string) {
	query, fields := url.Values{}, map[string]any{}
	for s, value := range f {
		switch s.in {
		case "path":
			route = strings.Replace(route, "{"+s.name+"}", url.PathEscape(value.(string)), 1)
		case "query":
			query.Set(s.name, value.(string))
		default:
			fields[s.name] = value
		}
	}
	encoded, _ := json.Marshal(fields) // strings and booleans
	return route + "?" + query.Encode(), string(encoded)
}

func slotsOf(o *openapi3.Operation) (all []slot) {
	for _, p := range o.Parameters {
		all = append(all, slot{p.Value.In, p.Value.Name})
	}
	if o.RequestBody != nil {
		for name := range o.RequestBody.Value.Content.Get("application/json").Schema.Value.Properties {
			all = append(all, slot{"body", name})
		}
	}
	return all
}

// takesAName leaves out the fields of a body that are numbers, or text that the broker would keep.
func (s slot) takesAName() bool {
	return s.in != "body" || strings.Contains(s.name, "group") || strings.Contains(s.name, "topic") || s.name == "source"
}

// sweep puts requests to one broker with the shop's token.
type sweep struct {
	*broker
	usual  map[string]string // by a slot's name, a value that the shop may use there
	ours   []string          // what the shop may name, or nearly
	twins  map[string]string // what the other team has, each with the like that nobody has
	served bool              // the route has given a success
}

// try requires that the answer has nothing of the other team's, but for the word that was sent.
func (s *sweep) try(route string, f filling, sent string) (status int, answer string) {
	request, body := f.request(route)
	if status, answer = s.ask("shop", request, body); sent != "" {
		answer = strings.ReplaceAll(answer, strings.TrimPrefix(sent, "%DLQ%"), "SENT")
	}
	if strings.Contains(answer, theirs) || status == http.StatusInternalServerError {
		s.t.Errorf("%s %s gave %d, %s", request, body, status, answer)
	}
	s.served = s.served || status == http.StatusOK
	return status, answer
}

// route tries every value in every slot, both in the least request and in a usual one.
func (s *sweep) route(route string, slots []slot) {
	least, usual := filling{}, filling{}
	for _, at := range slots {
		if at.in == "path" {
			least[at], usual[at] = s.usual[at.name], s.usual[at.name]
		} else if slices.Contains([]string{"topic", "to", "body"}, at.name) && !strings.Contains(route, "/replication") {
			usual[at] = s.usual[at.name]
		} else if at.name == "new" {
			usual[at] = true
		}
	}
	shifted := usual.with(slot{"body", "to"}, "") // which leaves room for to_group
	fillings := []filling{least, usual}
	if slices.Contains(slots, slot{"body", "to_group"}) {
		fillings = append(fillings, shifted)
	}
	for _, f := range fillings {
		s.try(route, f, "")
		for _, at := range slices.DeleteFunc(slices.Clone(slots), func(at slot) bool { return !at.takesAName() }) {
			for _, value := range s.ours {
				s.try(route, f.with(at, value), "")
			}
			inEarnest := f
			if execute := (slot{"body", "execute"}); at.in == "path" && slices.Contains(slots, execute) {
				inEarnest = f.with(execute, true)
			}
			for existing, madeUp := range s.twins {
				status, answer := s.try(route, inEarnest.with(at, existing), existing)
				if otherStatus, other := s.try(route, inEarnest.with(at, madeUp), madeUp); status != otherStatus || status != http.StatusOK && answer != other {
					s.t.Errorf("%s tells that %s exists, as its %s:\n%d, %s%d, %s", route, existing, at.name, status, answer, otherStatus, other)
				}
			}
		}
	}
}

// The routes and their parameters come from the OpenAPI file, which another test holds to the server's.
func TestNoRouteShowsOrMovesWhatIsOutsideAScope(t *testing.T) {
	t.Parallel()
	cluster := startTeams(t)
	spec := harness.Must(openapi3.NewLoader().LoadFromData(adminapi.OpenAPI))(t)
	for _, path := range []string{
		"/groups", "/topics", "/topics/orders", "/doctor", "/decisions", "/messages?topic=orders", "/metrics", "/groups/none", "/messages?topic=%25DLQ%25shop-audit",
	} {
		if _, answer := cluster.near.ask("root", "GET "+path, ""); !strings.Contains(answer, theirs) {
			t.Errorf("%s has nothing to hide: %s", path, answer)
		}
	}
	for _, b := range []*broker{cluster.near, cluster.far} {
		own, other := b.place("shop", "shop-a", "orders", "latest", true), b.place("root", "zebra-payroll", "orders", "latest", true)
		applied, preview := b.place("root", "zebra-payroll", "orders", "earliest", false), b.place("root", "zebra-payroll", "orders", "latest", false)
		b.expect("root", "POST /previews/"+applied.Preview+"/apply", "", 200, `"executed":true`)
		record := func() string {
			_, answer := b.ask("root", "GET /decisions?kind=reset&group=zebra-*", "")
			return answer
		}
		before, offsetID := record(), cluster.offsetIDs["zebra-wages"]
		s := sweep{
			broker: b,
			usual:  map[string]string{"group": "shop-a", "topic": "orders", "id": own.Operation, "policy": "legacy", "node": "n", "broker": "b", "to": "earliest", "body": "ours"},
			ours:   []string{"*", "shop-none", "shop-audit", "orders-none", "orders-old", "ledger", "%DLQ%shop-none", "%DLQ%shop-audit", cluster.offsetIDs["ledger"], b.place("shop", "shop-a", "orders", "latest", false).Preview},
			twins: map[string]string{
				"zebra-payroll": "zebra-paydays", "zebra-far": "zebra-fur", "zebra-wages": "zebra-wares", "%DLQ%zebra-payroll": "%DLQ%zebra-paydays",
				other.Operation: "d" + strings.Repeat("0", len(other.Operation)-1), offsetID: offsetID[:16] + "00000000FFFFFFF0",
				preview.Preview: "p" + strings.Repeat("z", 16), applied.Preview: "p" + strings.Repeat("y", 16),
			},
		}
		allowed := answerTo[adminapi.Identity](b, "shop", "GET /whoami", "").Routes
		for _, path := range slices.Sorted(maps.Keys(spec.Paths.Map())) {
			for method, operation := range spec.Paths.Value(path).Operations() {
				route := method + " " + path
				s.served = false
				// A broker on its own has no /replication, but for the console's form of it.
				if s.route(route, slotsOf(operation)); s.served != slices.Contains(allowed, route) && route != "GET /replication" {
					t.Errorf("%s: the token may call it: %v; it gave a success: %v", route, !s.served, s.served)
				}
			}
		}
		if _, metrics := b.ask("shop", "GET /metrics", ""); strings.Contains(metrics, theirs) || !strings.Contains(metrics, "shop-a") || strings.Contains(metrics, "go_") {
			t.Errorf("the metrics are\n%s", metrics)
		}
		if after := record(); after != before {
			t.Errorf("the other team's resets were\n%sand are\n%s", before, after)
		}
	}
}
