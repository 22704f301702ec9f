//go:build browser

package console

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidemarkmq/tidemark/internal/client"
)

func secretOf(name string) string { return "the-secret-token-of-" + name }

// share gives the broker a token for each role, and one for a team that has billing and the shop's topics.
func (s *scene) share() {
	for name, keys := range map[string]string{
		"root": "", "prometheus": "role = 'metrics'", "support": "role = 'read'", "on-call": "role = 'operate'",
		"shop": "role = 'operate'\ngroups = ['bill*']\ntopics = ['shop-[a-m]*', 'ref?nds']",
	} {
		file, table := filepath.Join(s.Dir, name+".token"), "admin.token."+name
		check(s.t, os.WriteFile(file, []byte(secretOf(name)), 0o600))
		if keys == "" {
			table = "admin"
		}
		s.TOML += fmt.Sprintf("\n[%s]\ntoken_file = %q\n%s\n", table, file, keys)
	}
	check(s.t, s.Restart())
	s.api.Secure(secretOf("root"), nil)
}

// signIn gives a new tab. Any 403 in it fails the test: the console asks for nothing that the role may not have.
func (s *scene) signIn(t testing.TB, name string, width int64) *tab {
	p := newTab(t, s.Admin, width)
	p.expected = []string{"status of 401"}
	p.open("/")
	p.sees("main", "This broker asks for a token")
	p.press(secretOf(name), kb.Enter)
	p.sees("#caller", "Sign out")
	return p
}

// offers fails unless the page has just those of the controls that change something.
func (p *tab) offers(hash, loaded string, want ...string) {
	p.t.Helper()
	p.open(hash)
	p.sees("main", loaded)
	got := call[[]string](p, `() => [...document.querySelectorAll("main button")].filter((b) => b.checkVisibility())
		.map((b) => b.textContent).filter((text) => text === "Preview" || /^[\w ,]+…$/.test(text))`)
	if strings.Join(got, "|") != strings.Join(want, "|") {
		p.t.Errorf("%s offers %q, want %q", hash, got, want)
	}
}

func TestEachRoleSeesWhatItMayDo(t *testing.T) {
	s := billing(t)
	s.topic("refunds", 1)
	s.topic("shop-carts", 1)
	s.topic("shop-zoo", 1)
	s.giveUp("billing", s.send("orders", client.Message{Body: []byte("a hard case")}))
	s.join(client.Consumer{Group: "billing", Topic: "orders", Tags: "paid"})()
	s.reset("orders", "7")
	s.share()

	for name, role := range map[string]string{"root": "admin", "on-call": "on-call operate"} {
		t.Run(name, func(t *testing.T) {
			p := s.signIn(t, name, 1280)
			p.sees("#caller", role)
			p.sees("main", "On disk", "Free disk")
			p.offers("/topics", "orders", "New topic…")
			p.offers("/topics/orders", "billing", "Send a test message…", "Grow…", "Delete…")
			p.offers("/groups/billing", "Dormant", "Preview", "Undo last reset…", "Forget…")
			p.offers("/messages?by=dead&value=billing", "a hard case", "Resend all…")
		})
	}

	t.Run("read", func(t *testing.T) {
		p := s.signIn(t, "support", 1280)
		p.sees("#caller", "support read")
		p.offers("/topics", "orders")
		p.offers("/topics/orders", "billing")
		p.offers("/groups/billing", "Dormant")
		p.click(".entry", "reset")
		p.sees("dialog", "A reset")
		p.counts("dialog button", 1)
		p.offers("/messages?by=dead&value=billing", "that your token may not read")
		p.click(".entry", "Queue 0")
		p.sees("dialog", "may not read this message's body")
		p.offers("/policies", "Compare with the record")
	})

	t.Run("a team", func(t *testing.T) {
		p := s.signIn(t, "shop", 375)
		p.sees("#scope", "only the groups bill* and the topics ref?nds, shop-[a-m]*")
		for hash, want := range map[string]string{"/": "Groups 1", "/groups": "billing", "/topics": "shop-carts", "/policies": "maxoffset"} {
			p.open(hash)
			p.sees("main", want)
			p.lacks("audit", "shop-zoo", "On disk", "Free disk", "Restarts", "undefined")
			p.fits()
		}
		p.offers("/topics/refunds", "No group in this token's scope has subscribed", "Send a test message…", "Grow…")
		p.click("button", "Grow")
		p.press(kb.Enter)
		p.sees("dialog a", "refunds")

		// Its group reads a topic that is not the team's. The group can be moved there, and the topic is no link.
		p.previewTwoHoursAgo()
		p.counts("a[href*='topics/orders']", 0)
		p.click("button", "Apply reset")
		p.sees("[aria-label=Decisions] li:first-child", "reset", "shop")
		s.standsAt(0)

		p.expected = append(p.expected, "status of 403")
		p.open("/groups/audit")
		p.sees("main [role=alert]", "audit")
		p.counts("h1", 0)
	})

	t.Run("metrics, then another", func(t *testing.T) {
		p := s.signIn(t, "prometheus", 1280)
		p.sees("main", "This token is for metrics", "/metrics, and nothing else")
		p.counts("nav[hidden]", 1)
		p.press("wrong", kb.Enter)
		p.sees("main [role=alert]", "refused that token")
		p.counts("#caller:empty", 1)
		p.press(" "+secretOf("support")+" ", kb.Enter)
		p.sees("main", "Messages kept")
		p.do(chromedp.Reload())
		p.click("button", "Sign out")
		p.sees("main", "This broker asks for a token")
		p.lacks("Messages kept", "support")
	})

	t.Run("a role that is changed meanwhile", func(t *testing.T) {
		p := s.signIn(t, "on-call", 1280)
		p.offers("/groups/billing", "Dormant", "Preview", "Undo last reset…", "Forget…")
		s.TOML = strings.ReplaceAll(s.TOML, "'operate'", "'read'")
		p.expected = append(p.expected, "net::ERR_")
		check(t, s.Restart())
		p.click(".segments button", "1h")
		p.sees("#caller", "on-call read")
		p.counts(".reset", 0)
	})
}
