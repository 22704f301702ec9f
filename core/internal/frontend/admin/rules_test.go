package admin

import (
	"net/http"
	"reflect"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// test/access tries each route with a token that has a scope.
func TestEveryRouteHasARule(t *testing.T) {
	for _, r := range new(API).routes() {
		allows := func(role config.Role) bool { return r.rule.check(access.Token{Role: role}) == nil }
		switch route := r.method + " " + r.path; {
		case !allows(config.RoleAdmin):
			t.Errorf("%s has no rule", route)
		case allows(""):
			t.Errorf("%s needs no token", route)
		case allows(config.RoleMetrics) && r.path != "/whoami" && r.path != "/openapi.yaml":
			t.Errorf("%s is open to the role metrics", route)
		case allows(config.RoleRead) && r.method != http.MethodGet && r.path != "/policies/{policy}/compare":
			t.Errorf("%s may change something, and is open to the role read", route)
		}
	}
}

func TestAScopeIsNotSentAnAnswerOfAnUnknownType(t *testing.T) {
	if answer, err := confine(&access.Scope{}, adminapi.TopicDeletion{}); err == nil {
		t.Errorf("got %v", answer)
	}
}

func TestAScopeLearnsOnlyThatTheBrokerHasACriticalFault(t *testing.T) {
	own := adminapi.Finding{Check: "stranded", Topic: "orders", Problem: "ours"}
	got := confineFindings(&access.Scope{Topics: []string{"orders"}}, []adminapi.Finding{
		{Check: "plugin", Severity: adminapi.Critical, Problem: "it crashed on zebra"},
		{Check: "plugin", Severity: adminapi.Critical, Problem: "so did another"},
		{Check: "starved", Severity: adminapi.Critical, Group: "zebra", Topic: "orders"},
		{Check: "quota", Severity: adminapi.Warning, Problem: "user zebra is held back"},
		own,
	})
	if want := []adminapi.Finding{brokerFault("plugin"), own}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
