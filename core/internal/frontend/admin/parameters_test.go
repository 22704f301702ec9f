package admin_test

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/frontend/admin"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

func TestTheOpenAPIFileListsEveryQueryParameter(t *testing.T) {
	var path string
	listed := map[string][]string{}
	for _, m := range regexp.MustCompile(`(?m)^  (/\S*):$|\{name: (\w+), in: query`).FindAllStringSubmatch(string(adminapi.OpenAPI), -1) {
		if m[1] != "" {
			path = m[1]
		} else {
			listed[path] = append(listed[path], m[2])
		}
	}
	if !reflect.DeepEqual(listed, admin.Parameters) {
		t.Fatalf("the file has\n%q\nand the server\n%q", listed, admin.Parameters)
	}
}

func TestNoRouteIgnoresItsInput(t *testing.T) {
	b := startBroker(t)
	for _, route := range admin.Routes() {
		route = regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "x")
		take(t, b, step{route + "?nonsense=1", "", 400, "nonsense"})
		if strings.HasPrefix(route, "POST") && !strings.Contains(route, "/replication") {
			take(t, b, step{route, `{"nonsense":1}`, 400, "nonsense"})
		}
	}
	take(t, b, []step{
		{"GET /decisions?gruop=billing", "", 400, `did you mean \"group\"`},
		{"GET /decisions?group=a&group=b", "", 400, "2 times"},
		{"GET /messages?topic=%DLQ%billing", "", 400, "%25"},
		{"GET /decisions?by=queue", "", 400, "neither"},
		{"GET /decisions/stream?group=shop.*", "", 400, "can match no group"},
		{"GET /groups?group=[", "", 400, "can match no group"},
		{"GET /messages?topic=orders&group=[", "", 400, "can match no group"},
		{"POST /reload", `{"execute":false}`, 400, "execute"},
		{"GET /nowhere?a=b", "", 404, "no route"},
	}...)
}

func TestRefusalsNameFieldsAndNoFlags(t *testing.T) {
	const reset, forget = "POST /groups/billing/reset", "POST /groups/billing/forget"
	take(t, startBroker(t), []step{
		{reset, `{"topic":"orders","to":"-5"}`, 400, `give that as a shift","fields":["shift"]`},
		{reset, `{"topic":"orders"}`, 400, `in exactly one way","fields":["to",`},
		{reset, `{"topic":"TBW102","to":"0"}`, 404, `as a new subscriber","fields":["new"]`},
		{forget, `{}`, 400, `to forget","fields":["topic"]`},
		{forget, `{"topic":"orders","tag":"a","sql":"a = 1"}`, 400, `its filter","fields":["tag","sql"]`},
		{forget, `{"topic":"orders","source":"orders"}`, 400, `its filter","fields":["tag","sql"]`},
	}...)
}

// Limit: The note of a move
func TestANoteIsLimitedInCharacters(t *testing.T) {
	note := strings.Repeat("注", 512)
	take(t, startBroker(t), []step{
		{"POST /groups/billing/reset", `{"topic":"orders","to":"0","note":"` + note + `a"}`, 400, "513 characters"},
		{"POST /groups/billing/reset", `{"topic":"orders","to":"0","execute":true,"note":"` + note + `"}`, 200, "operation"},
		{"GET /decisions?kind=reset", "", 200, note},
	}...)
}
