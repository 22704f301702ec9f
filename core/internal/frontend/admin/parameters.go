package admin

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/brief"
	"github.com/tidemarkmq/tidemark/internal/suggest"
)

// parameters lists what each path takes in its query. The others take nothing.
var parameters = map[string][]string{
	"/doctor":                 {"stuck"},
	"/decisions":              {"group", "topic", "kind", "operation", "since", "until", "by", "before", "limit"},
	"/decisions/stream":       {"group", "topic", "kind"},
	"/groups":                 {"group"},
	"/groups/{group}/history": {"topic", "queue", "since", "until", "points"},
	"/groups/{group}/preview": {"topic", "policy", "from"},
	"/messages":               {"topic", "id", "key", "queue", "offset", "group", "limit"},
	"/replication":            {"optional"},
}

// checkQuery refuses whatever in a route's query would be passed over: a mistyped filter would select everything.
func (c *call) checkQuery() error {
	_, path, routed := strings.Cut(c.Pattern, " "+adminapi.Prefix)
	if !routed {
		return nil
	}
	query, err := url.ParseQuery(c.URL.RawQuery)
	if err != nil {
		return adminapi.Invalid("the query: %v; write %% as %%25", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch known := parameters[path]; {
		case known == nil:
			return adminapi.Invalid("this route takes no query parameter, and was given %s", brief.Quote(name))
		case !slices.Contains(known, name):
			return adminapi.Invalid("there is no query parameter %s; %s", brief.Quote(name), suggest.Hint(name, known))
		case len(query[name]) > 1:
			return adminapi.Invalid("the query parameter %s is given %d times", name, len(query[name]))
		}
	}
	return nil
}

// noOptions reads the body of a route that takes none, so that {"execute": false} cannot pass for a preview.
func (c *call) noOptions() error { return c.decode(&struct{}{}) }
