//go:build browser

package console

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/eventually"
)

func TestEveryByteOfABodyCanBeRead(t *testing.T) {
	s := newScene(t)
	s.topic("orders", 1)
	s.send("orders", client.Message{Body: []byte("a\x00b\x1b[1m\r\n\u202ec\\x00 订单"), Tag: "pa\u200bid"})
	s.send("orders", client.Message{Body: []byte("\x08\x96\x01order number 17\xff")})
	p := newTab(t, s.Admin, 375)
	p.open("/messages?topic=orders")
	p.sees(".chip", `pa\u{200b}id`)
	p.click(".entry", "订单")
	p.sees("dialog pre", `a\x00b\x1b[1m\r \u{202e}c\x00 订单`)
	p.counts("dialog pre .escape", 4) // the last \x00 is the sender's own four letters
	p.escape()
	p.click(".entry", "not text")
	p.sees("dialog pre", "0000 08 96 01 6f", "...order number", "0010 31 37 ff 17.")
	p.fits()
}

func TestANumberIsNoTimeAndANoteMayBeChinese(t *testing.T) {
	s := billing(t)
	p := newTab(t, s.Admin, 375)
	for _, number := range []string{"3", "30", "-5"} {
		p.open("/groups/billing")
		p.click(".reset [name=value]", "")
		p.press(number, kb.Enter)
		p.sees(".reset [role=alert]", `"`+number+`" is not a time`)
		p.lacks("--", "an offset has")
	}

	note := strings.Repeat("补发订单", 60)
	p.previewTwoHoursAgo()
	p.click("[name=note]", "")
	p.paste(note)
	p.press(kb.Enter)
	p.click("button", "Apply reset")
	p.click(".entry", "补发订单")
	p.sees("dialog", note)
	p.fits()
}

func TestAWideStartHidesNoOtherDecisionAndADeletionIsNamed(t *testing.T) {
	s := billing(t)
	s.topic("wide", 128)
	s.join(client.Consumer{Group: "scan", Topic: "wide"})()
	_, err := adminapi.Post[adminapi.Plan](t.Context(), s.api, adminapi.Path("groups", "audit", "delete"), adminapi.Confirm{Execute: true})
	check(t, err)
	p := newTab(t, s.Admin, 1280)
	p.open("/")
	p.sees("[aria-label='Latest decisions']", "wide, 128 queues", "billing orders, 2 queues", "deletion audit", "orders", "3 queues")
	p.click(".entry", "deletion")
	p.sees("dialog h2", "A deletion")
}

func TestFatesThatAreLeftOutAreCountedAndFound(t *testing.T) {
	s := newScene(t)
	s.topic("orders", 1)
	for i := range 53 {
		check(t, s.Post(fmt.Sprintf("%s/groups/eu-west-%02d/reset", adminapi.Prefix, i), adminapi.ResetRequest{Topic: "orders", To: "latest", New: true, Execute: true}))
	}
	s.sendMany("orders", "", 51)
	p := newTab(t, s.Admin, 375)
	p.open("/")
	p.sees("[aria-label='Furthest behind']", "48 more groups are behind")
	p.unbroken("main td a")
	p.open("/messages?topic=orders")
	p.sees("main", "The newest 50 messages", "There are more")
	p.click(".entry", "more")
	p.sees("dialog", "3 more groups are not shown", "1–10 of 50")
	p.unbroken(".item a")
	p.click("dialog [name=group]", "")
	p.press("eu-west-52", kb.Enter)
	p.sees("dialog", "eu-west-52 pending")
}

func TestAPluginThatHasRecoveredDoesNotReadAsBroken(t *testing.T) {
	s := billing(t)
	policy := func() adminapi.Policy {
		list, err := adminapi.Get[adminapi.Policies](t.Context(), s.api, adminapi.Path("policies"))
		check(t, err)
		return list.Policies[slices.IndexFunc(list.Policies, func(p adminapi.Policy) bool { return p.Name == "maxoffset" })]
	}
	pid := policy().PID
	if pid <= 0 {
		t.Fatal("the plugin does not run")
	}
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	eventually.True(t, "the plugin to recover", func() bool { return !policy().RecoveredAt.IsZero() })
	p := newTab(t, s.Admin, 1280)
	p.open("/policies")
	p.sees("[aria-label=maxoffset]", "running", "Recovered at")
	p.counts(".notice", 0)
}

// The samples are half a minute apart, and the messages all came in the last third of that.
func TestTheChartIsFlatUntilTheFirstMessage(t *testing.T) {
	p := newTab(t, newScene(t).Admin, 1280)
	p.open("/nowhere")
	got := call[string](p, `async () => {
		const { seriesOf } = await import("./js/group/series.js");
		const at = (seconds) => new Date(seconds * 1000).toISOString();
		const points = [{ time: at(0), min: 0, max: 0, position: 0 }, { time: at(30), min: 0, max: 100, position: 100 }];
		const ages = [{ min: 0, max: 100, oldest: at(20), newest: at(25) }];
		const rows = seriesOf({ history: { queues: [{ queue: 0, points }] }, ages, decisions: [], since: 0, until: 30000 }).get(0);
		return [10, 19.5, 25.5].map((s) => rows.find((row) => row.time >= s * 1000)).map((row) => row.max + (row.position > row.max ? "!" : "")).join(" ");
	}`)
	if want := "0 0 100"; got != want {
		t.Errorf("the queue's end is drawn at %s, want %s; a ! marks a position beyond it", got, want)
	}
}
