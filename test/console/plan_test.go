//go:build browser

package console

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/client"
)

func (s *scene) reset(topic, to string) {
	_, err := adminapi.Post[adminapi.Plan](s.t.Context(), s.api, adminapi.Path("groups", "billing", "reset"),
		adminapi.ResetRequest{Topic: topic, To: to, New: true, Execute: true})
	check(s.t, err)
}

func (s *scene) sendMany(topic, tag string, count int) {
	for range count {
		s.send(topic, client.Message{Body: []byte("more"), Tag: tag})
	}
}

func (p *tab) previewTheEnd() {
	p.t.Helper()
	p.open("/groups/billing")
	p.sees(".reset", "on orders")
	p.tabTo("[name=target]", "")
	p.press("The end")
	p.click(".reset button", "Preview")
}

func (p *tab) previewTwoHoursAgo() {
	p.t.Helper()
	p.open("/groups/billing")
	p.click(".reset [name=value]", "")
	p.press("2h", kb.Enter)
	p.sees(".reset", "Would replay")
}

func TestAPreviewIsAppliedWhileMessagesArrive(t *testing.T) {
	s := billing(t)
	p := newTab(t, s.Admin, 1280)
	p.previewTheEnd()
	p.sees(".reset", "Would replay 0", "Would skip 0")
	s.sendMany("orders", "", 50)
	p.sees("main", "Lag 50")
	p.click("button", "Apply reset")
	s.sendMany("orders", "", 10)
	p.sees(".reset", "The reset is done", "replay, 0 skipped")
	s.standsAt(10)
}

func TestAStalePreviewGivesWayToTheNewPlan(t *testing.T) {
	s := billing(t)
	p := newTab(t, s.Admin, 1280)
	p.expected = []string{"status of 409"}
	p.previewTheEnd()
	p.sees(".reset", "Would skip 0")
	s.reset("orders", "7")
	p.click("button", "Apply reset")
	p.sees(".reset", "The reset was refused", "skip more than was shown", "Would skip 6")
	p.fits()
	s.standsAt(7)
	p.click("button", "Apply reset")
	p.sees(".reset", "The reset is done", "6 skipped")
	s.standsAt(10)
}

func TestUndoLastResetIsTheTopicsOwn(t *testing.T) {
	s := billing(t)
	s.topic("refunds", 1)
	s.sendMany("refunds", "", 5)
	s.reset("refunds", "latest")
	s.reset("orders", "7")
	s.reset("refunds", "earliest")
	p := newTab(t, s.Admin, 1280)
	p.open("/groups/billing?topic=orders")
	p.click(".reset button", "Undo last reset")
	p.click("button", "Apply undo")
	p.sees(".reset", "The undo is done")
	s.standsAt(10)
	p.click(".reset button", "Undo…")
	p.sees(".reset", "Preview of the undo On orders")
}

func TestADormantLaneIsShownApartAndForgotten(t *testing.T) {
	s := billing(t)
	s.join(client.Consumer{Group: "billing", Topic: "orders", Tags: "paid"})
	s.sendMany("orders", "paid", 4)
	s.sendMany("orders", "trial", 6)
	p := newTab(t, s.Admin, 1280)
	p.open("/groups/billing")
	p.sees("[aria-label=Dormant]", "orders * (the rest) 10")
	p.click("[aria-label=Dormant] button", "Forget")
	p.sees("[aria-label=Dormant]", "Would skip 6", "Counted after the filter")
	p.fits()
	p.click("button", "Apply forget")
	p.sees("[aria-label=Dormant]", "The forget is done", "Nothing is dormant")
	p.click("[aria-label=Dormant] button", "Undo…")
	p.click("button", "Apply undo")
	p.sees("[aria-label=Dormant]", "orders * (the rest) 10")
}
