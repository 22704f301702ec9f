//go:build browser

package console

import (
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/message"
)

func TestLookUpMessages(t *testing.T) {
	s := billing(t)
	last := s.send("orders", client.Message{Body: []byte("the last order")})
	p := newTab(t, s.Admin, 1280)
	p.expected = []string{"status of 404"}
	lookUp := func(keys ...string) {
		p.open("/messages")
		p.sees("h1", "Messages")
		p.tabTo("[name=by]", "")
		p.press(strings.Join(keys, kb.Tab), kb.Enter)
	}

	lookUp("Key", "orders", "order-7")
	p.sees("main", "1 message", "order number 7.")
	lookUp("Offset", "orders", "1", "9")
	p.sees("main", "1 message", "Queue 1, offset 9", "order number 19.")
	lookUp("Newest", "ordres")
	p.sees("main [role=alert]", "ordres", "orders")
	lookUp("Message", "orders", last.ID)
	p.click(".entry", "the last order")
	p.sees("dialog", last.ID, "billing pending")
}

func TestResendADeadLetter(t *testing.T) {
	s := billing(t)
	s.giveUp("billing", s.send("orders", client.Message{Body: []byte("a hard case")}))
	p := newTab(t, s.Admin, 1280)
	p.open("/groups/billing")
	p.click(".figures a", "1")
	p.sees(".entry", "a hard case")
	p.click("button", "Resend all…")
	p.sees("main", "billing would be given 1 message again")
	if retries := s.positions(true)[0].Max; retries != 0 {
		t.Fatalf("the preview resent %d messages", retries)
	}
	p.click("button.primary", "Resend")
	p.sees("main", "Resent 1 message")
	p.sees(".entry .badge", "resent")
	if retries := s.positions(true)[0].Max; retries != 1 {
		t.Fatalf("%d messages were resent, want 1", retries)
	}
}

func TestCompareAPolicy(t *testing.T) {
	p := newTab(t, billing(t).Admin, 1280)
	p.open("/policies")
	p.sees("[aria-label=maxoffset]", "default", "running")
	p.click("[aria-label=legacy] button", "Compare")
	p.sees("dialog", "Asked 6", "More messages 40") // two groups, each with two queues and a retry queue
	p.click("dialog .entry", "orders, 2 queues")
	p.sees("dialog", "What legacy would have done", "It differs: offset 0")
}

// Each text has markup, and a word too long for the screen.
func TestUsersTextStaysTextAndFitsANarrowScreen(t *testing.T) {
	text := func(what string) string { return `"><mark>` + what + `</mark>&amp;` + strings.Repeat("w", 70) }
	topic, group := "t"+strings.Repeat("w", 100), "g"+strings.Repeat("w", 100)
	s := newScene(t)
	s.topic(topic, 2)
	s.send(topic, client.Message{
		Body: []byte(text("body")), Tag: text("tag"), Keys: []string{text("key")},
		Properties: message.Properties(text("name") + "\x01" + text("value") + "\x02"),
	})
	s.join(client.Consumer{Group: group, Topic: topic, Tags: text("tag"), ClientID: text("client")})
	s.join(client.Consumer{Group: group, Topic: topic, Tags: "other"})
	_, err := adminapi.Post[adminapi.Plan](t.Context(), s.api, adminapi.Path("groups", group, "reset"),
		adminapi.ResetRequest{Topic: topic, To: "earliest", Note: text("reason"), Execute: true})
	check(t, err)

	p := newTab(t, s.Admin, 375)
	p.expected = []string{"status of 404"}
	shows := func(selector string, parts ...string) {
		t.Helper()
		p.sees(selector, parts...)
		p.counts("mark", 0)
		p.fits()
	}
	for hash, want := range map[string]string{
		"/": "<mark>reason</mark>", "/groups": group, "/topics": topic, "/topics/" + topic: group, "/policies": "maxoffset",
		"/groups/" + url.PathEscape("<mark>x</mark>"): "<mark>x</mark>", "/constructor": "No such page",
	} {
		p.open(hash)
		shows("main", want)
	}

	p.open("/groups/" + group)
	shows(".team", text("tag"), text("client"))
	p.click(".entry", "reason")
	shows("dialog", "<mark>reason</mark>")
	p.escape()
	p.click(".entry", "now also wants")
	shows("dialog", "Where a filter starts")
	p.escape()
	p.click(".entry", "different ways")
	shows("dialog .facts", text("tag"), text("client"))

	p.open("/messages?topic=" + topic)
	shows(".entry", text("body"), text("tag"), text("key"))
	p.click(".entry", "body")
	shows("dialog", text("body"), text("tag"), text("key"), text("name"), text("value"))
}

func TestSaysWhenTheBrokerIsGoneAndRecovers(t *testing.T) {
	s := billing(t)
	p := newTab(t, s.Admin, 1280)
	p.expected = []string{"net::ERR_"}
	p.open("/groups/billing")
	p.sees("h1", "billing")
	check(t, s.Stop())
	p.click(".segments button", "1h")
	p.sees("#trouble", "The broker does not answer")
	check(t, s.Start())
	p.counts("#trouble:empty", 1)
	p.sees("[aria-pressed=true]", "1h")
}
