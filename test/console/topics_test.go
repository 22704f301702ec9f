//go:build browser

package console

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/client"
)

func (s *scene) hasQueues(name string, read, write int) {
	s.t.Helper()
	topic, err := adminapi.Get[adminapi.Topic](s.t.Context(), s.api, adminapi.Path("topics", name))
	check(s.t, err)
	if topic.ReadQueues != read || topic.WriteQueues != write {
		s.t.Fatalf("%s has %d queues to read and %d to write, want %d and %d", name, topic.ReadQueues, topic.WriteQueues, read, write)
	}
}

func TestATopicsWholeLifeByKeyboardInANarrowWindow(t *testing.T) {
	s := newScene(t)
	p := newTab(t, s.Admin, 375)
	p.open("/")
	p.enter("nav a", "Topics")
	p.enter("button", "New topic")
	p.press("refunds", kb.Tab, "2", kb.Enter)
	p.sees("dialog", "refunds would be created with 2 queues")
	p.fits()
	p.enter("dialog .primary", "Create")
	p.sees("dialog", "refunds now has 2 queues")
	s.hasQueues("refunds", 2, 2)
	p.enter("dialog a", "refunds")

	p.enter("button", "Grow")
	p.press("3", kb.Enter)
	p.sees("dialog", "would grow to 3 queues")
	p.press(kb.Enter) // a second Enter must not confirm
	s.hasQueues("refunds", 2, 2)
	p.enter("dialog .primary", "Grow")
	p.sees("dialog", "now has 3 queues")
	s.hasQueues("refunds", 3, 3)
	p.escape()
	p.await("the focus to return", func() bool { return p.focused("button", "Grow") })

	p.enter("button", "Send a test message")
	p.press(" 退款 a/b ", kb.Tab, "已付", kb.Tab, "k1 k2", kb.Tab, "2", kb.Enter)
	p.sees("dialog", "Stored on queue 2, at offset 0")
	p.fits()
	p.enter("dialog a", "See what becomes of it")
	p.sees(".entry", "已付", "k1 k2")
	p.enter(".entry", "退款")
	if body := call[string](p, `() => document.querySelector("dialog pre").textContent`); body != " 退款 a/b " {
		t.Errorf("the body is %q", body)
	}

	p.enter("dialog a", "refunds")
	p.enter("button", "Delete")
	p.sees("dialog", "Messages 1", "cannot be undone", "erased from the disk within", "earlier backups stay")
	p.fits()
	p.press("refund", kb.Enter)
	p.sees("dialog [role=alert]", "not its name")
	s.hasQueues("refunds", 3, 3)
	p.press("s", kb.Enter)
	p.sees("dialog", "The topic is deleted")
	p.escape()
	p.sees("main", "There are no topics yet")
}

func TestATopicWithConsumersGrowsInTwoSteps(t *testing.T) {
	s := billing(t)
	s.join(client.Consumer{Group: "billing", Topic: "orders"})
	p := newTab(t, s.Admin, 1280)
	p.expected = []string{"status of 409"}
	p.open("/topics/orders")
	p.click("button", "Grow")
	p.press("1", kb.Enter)
	p.sees("dialog [role=alert]", "2")
	p.press(kb.Backspace, "4", kb.Enter)
	p.click("dialog .primary", "Grow")
	p.sees("dialog", "open to producers in 30 seconds")
	s.hasQueues("orders", 4, 2)
	p.escape()
	p.sees("main", "Producers use only 2 of its 4 queues")

	// The broker counts the wait too, so the test ends it there, and the dialog must ask again to learn of that.
	p.click("button", "Finish growing")
	p.press(kb.Enter)
	p.sees("dialog", "would grow to 4 queues")
	call[bool](p, `() => {
		const real = setTimeout;
		window.setTimeout = (f, ms, ...rest) => real(f, ms === 1000 ? 10 : ms, ...rest);
		return true;
	}`)
	p.click("dialog .primary", "Grow")
	p.sees("dialog :is(progress, [data-tone=good])") // on a slow machine, the wait may be over
	check(t, s.Post(adminapi.Prefix+"/topics/orders/create", map[string]any{"queues": 4, "at_once": true, "execute": true}))
	p.sees("dialog", "orders now has 4 queues")
}
