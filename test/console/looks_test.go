//go:build browser

package console

import (
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tidemarkmq/tidemark/internal/client"
)

func (p *tab) prefer(scheme string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	check(p.t, err)
}

// contrasts gives the page's luminance, and each text that has less than WCAG's 4.5 to 1 against what lies behind it.
const contrasts = `() => {
	const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
	const luminance = (colours) => {
		for (const colour of colours) {
			paint.fillStyle = colour;
			paint.fillRect(0, 0, 1, 1);
		}
		const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((v) => v / 255).map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
		return 0.2126 * r + 0.7152 * g + 0.0722 * b;
	};
	const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
	const faint = [...document.querySelectorAll("body :not(svg *)")]
		.filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.nodeType === Node.TEXT_NODE && n.data.trim()))
		.filter((e) => {
			const both = [luminance(behind(e)), luminance([...behind(e), getComputedStyle(e).color])].map((l) => l + 0.05);
			return Math.max(...both) / Math.min(...both) < 4.5;
		});
	return { Page: luminance(behind(document.body)), Faint: faint.map((e) => e.className + ": " + e.textContent) };
}`

func TestEveryPageCanBeReadInLightAndDark(t *testing.T) {
	s := billing(t)
	s.send("orders", client.Message{Body: []byte("订单\x01"), Tag: "已付"})
	s.join(client.Consumer{Group: "billing", Topic: "orders", ClientID: "上海机房-结算服务"})
	s.join(client.Consumer{Group: "billing", Topic: "orders", Tags: "已付"})
	s.reset("orders", "7")
	p := newTab(t, s.Admin, 1280)
	readable := func(where string) {
		for _, scheme := range []string{"dark", "light"} {
			p.prefer(scheme)
			got := call[struct {
				Page  float64
				Faint []string
			}](p, contrasts)
			if (got.Page < 0.5) != (scheme == "dark") || len(got.Faint) > 0 {
				t.Errorf("%s in %s: the page's luminance is %.2f, and these are too faint: %q", where, scheme, got.Page, got.Faint)
			}
		}
	}
	for hash, want := range map[string]string{
		"/": "disagreement", "/topics": "orders", "/topics/orders": "billing", "/groups": "billing", "/groups/billing": "上海机房-结算服务", "/policies": "maxoffset",
	} {
		p.open(hash)
		p.sees("main", want)
		readable(hash)
	}
	p.open("/messages?topic=orders")
	p.click(".entry", "已付")
	readable("a message")
	p.open("/topics/orders")
	p.click("button", "Delete")
	p.sees("dialog", "cannot be undone")
	readable("a deletion")
}
