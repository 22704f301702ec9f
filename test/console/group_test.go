//go:build browser

package console

import (
	"slices"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

func TestFindExplainResetUndo(t *testing.T) {
	for _, way := range []struct {
		name       string
		width      int64
		use, focus func(p *tab, selector, text string)
	}{
		{"mouse", 1280, (*tab).click, (*tab).click},
		{"keyboard", 1280, (*tab).enter, (*tab).tabTo},
		{"narrow", 375, (*tab).click, (*tab).click},
	} {
		t.Run(way.name, func(t *testing.T) {
			s := billing(t)
			p := newTab(t, s.Admin, way.width)
			p.open("/")
			p.sees("main", "The doctor finds nothing wrong", "Messages kept 20")
			way.use(p, "nav a", "Groups")
			p.sees("h1", "Groups")
			p.counts("tbody tr", 2)
			p.filter("BILL")
			p.counts("tbody tr", 1)
			way.use(p, "tbody a", "billing")

			starts, err := s.Decisions("billing", decision.Start)
			check(t, err)
			start := starts[slices.IndexFunc(starts, func(d decision.Decision) bool { return d.Topic == "orders" && *d.Queue == 0 })]
			way.use(p, ".mark", "start")
			p.sees("dialog", start.Reason, start.ID, start.TraceID, "maxoffset", "anchor 10")
			p.fits()
			p.escape()
			p.await("the focus to return to the mark", func() bool { return p.focused(".mark", "start") })

			way.focus(p, ".reset [name=value]", "")
			p.press("2h", kb.Enter)
			p.sees(".reset", "Would replay 20", "Would skip 0")
			p.sees(".target", "would move to 0")
			p.fits()
			p.press(kb.Enter) // a second Enter must not confirm
			s.standsAt(10)
			way.use(p, "button", "Apply reset")
			p.sees("main", "The reset is done", "Lag 20")
			p.sees(`.mark[data-tone=reset]`)
			p.sees(`.plot [aria-label*="Now it is 0, in a range from 0 to 20"]`)
			s.standsAt(0)

			way.use(p, ".reset button", "Undo…")
			p.sees(".reset", "Would skip 20")
			s.standsAt(0)
			way.use(p, "button", "Apply undo")
			p.sees("main", "The undo is done")
			p.sees(`.plot [aria-label*="Now it is 20,"]`)
			s.standsAt(10)
			p.fits()
		})
	}
}

func TestOnlyWhatWasPreviewedIsApplied(t *testing.T) {
	s := billing(t)
	p := newTab(t, s.Admin, 1280)
	p.expected = []string{"status of 400"}
	p.open("/groups/billing")
	p.click(".reset [name=value]", "")
	p.press("teatime", kb.Enter)
	p.sees(".reset [role=alert]", "teatime")

	p.click(".tile", "Queue 1")
	p.sees("main", "Offsets of queue 1")
	p.tabTo("[name=target]", "")
	p.press("Back")
	p.tabTo("[name=value]", "")
	p.press("-3", kb.Enter)
	p.sees(".reset", "Would replay 3")
	p.tabTo("[name=note]", "")
	p.press("x")
	p.counts(".reset .primary, .target", 0)
	p.press(kb.Enter)
	p.click("button", "Apply reset")
	p.sees(".reset", "The reset is done")
	if q := s.positions(false); q[0].Committed != 10 || q[1].Committed != 7 {
		t.Fatalf("billing is at %d and %d, want 10 and 7", q[0].Committed, q[1].Committed)
	}

	p.click(".entry", "10 → 7")
	p.click("dialog button", "Undo…")
	p.click("dialog button", "Apply undo")
	p.sees("dialog", "The undo is done")
	s.standsAt(10)
}

func TestWhoWantsWhatAndWhoReads(t *testing.T) {
	s := billing(t)
	s.join(client.Consumer{Group: "billing", Topic: "orders", ClientID: "wants-all"})
	s.join(client.Consumer{Group: "billing", Topic: "orders", ClientID: "wants-paid", Tags: "paid"})
	p := newTab(t, s.Admin, 1280)
	p.open("/")
	p.click("[aria-label=Doctor] a", "billing")
	p.sees(".team", "reads orders all tags wants-all", "stands by orders paid wants-paid")
	p.sees(".notice", "disagreement", "Cure:")
}
