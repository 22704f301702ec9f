package admin

import (
	"cmp"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/config"
	"github.com/tidemarkmq/tidemark/internal/pattern"
)

// rule says which tokens may call a route. The zero rule lets none.
type rule struct {
	role   config.Role // the least
	scoped bool        // a token that has a scope may too; confine must then know the type of the answer
}

var (
	anyToken    = rule{config.RoleMetrics, true}
	reads       = rule{config.RoleRead, true}
	readsAll    = rule{config.RoleRead, false}
	operates    = rule{config.RoleOperate, true}
	operatesAll = rule{config.RoleOperate, false}
	administers = rule{config.RoleAdmin, false}
)

func (r rule) check(t access.Token) error {
	switch {
	case !t.Role.Includes(r.role):
		return adminapi.Forbidden("the token %q has the role %s, and this needs the role %s", t.Name, t.Role, r.role)
	case t.Scope != nil && !r.scoped:
		return adminapi.Forbidden("the token %q is for some groups and topics, and this needs one for the whole broker", t.Name)
	}
	return nil
}

// permit refuses a call that the rule does not allow, or that names what is outside its token's scope.
func (r rule) permit(c *call) error {
	err := r.check(c.token)
	if group := c.PathValue("group"); group != "" {
		err = cmp.Or(err, c.scope().CheckGroup(group))
	}
	if topic := c.PathValue("topic"); topic != "" {
		err = cmp.Or(err, c.scope().CheckTopic(topic))
	}
	return cmp.Or(err, c.checkSelected(c.text("group")))
}

// checkSelected refuses a group that is outside the scope. A pattern passes, and selects from what is inside.
func (c *call) checkSelected(group string) error {
	if group == "" || pattern.Is(group) {
		return nil
	}
	return c.scope().CheckGroup(group)
}

func (c *call) scope() *access.Scope { return c.token.Scope }

func (a *API) whoami(c *call) error {
	who := adminapi.Identity{Name: c.token.Name, Role: string(c.token.Role), Scope: (*adminapi.Scope)(c.scope())}
	for _, r := range a.routes() {
		if r.rule.check(c.token) == nil {
			who.Routes = append(who.Routes, r.method+" "+r.path)
		}
	}
	return c.reply(who, nil)
}
