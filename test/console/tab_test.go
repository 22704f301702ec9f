//go:build browser

package console

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidemarkmq/tidemark/internal/eventually"
)

// tab is a browser tab. Whatever it logs fails the test, unless it is expected.
type tab struct {
	t        testing.TB
	ctx      context.Context
	address  string
	loaded   bool
	expected []string // parts of log lines
}

func newTab(t testing.TB, address string, width int64) *tab {
	ctx, closeTab := chromedp.NewContext(browser)
	p := &tab{t: t, ctx: ctx, address: address}
	messages, logged := chromedp.Console(ctx), make(chan []string)
	go func() {
		var lines []string
		for m, err := range messages {
			if err == nil && m.Type != "debug" {
				lines = append(lines, fmt.Sprintf("%s (%s:%d)", m.Text, m.URL, m.Line+1))
			}
		}
		logged <- lines
	}()
	t.Cleanup(func() {
		closeTab()
		for _, line := range <-logged {
			if !slices.ContainsFunc(p.expected, func(part string) bool { return strings.Contains(line, part) }) {
				t.Errorf("the browser logged: %s", line)
			}
		}
	})
	p.do(chromedp.EmulateViewport(width, 900))
	return p
}

func (p *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, time.Minute)
	defer cancel()
	check(p.t, chromedp.Do(ctx, actions...))
}

// open shows a page afresh. Only the first loads the console's files, which takes far longer than the rest.
func (p *tab) open(hash string) {
	p.t.Helper()
	if !p.loaded {
		p.loaded = true
		p.do(chromedp.Navigate("http://" + p.address + "/#" + hash))
		return
	}
	const visit = `(hash) => Boolean(location.hash = hash)`
	call[bool](p, visit, "/between/pages")
	p.await("the page to be left", func() bool {
		return call[bool](p, `() => document.title.includes("between") && document.querySelector("main").textContent === "No such page"`)
	})
	call[bool](p, visit, hash)
}

// call runs a JavaScript function in the page.
func call[T any](p *tab, function string, args ...any) T {
	p.t.Helper()
	list, err := json.Marshal(append([]any{}, args...))
	check(p.t, err)
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, list), chromedp.EvalAwaitPromise))
	check(p.t, err)
	return result
}

func (p *tab) await(what string, holds func() bool) {
	p.t.Helper()
	eventually.NoError(p.t, what, func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("the page says:\n%s", call[string](p, `() => document.body.innerText`))
	})
}

// sees waits until the visible elements that match have all the parts in their text, in any case and spacing.
func (p *tab) sees(selector string, parts ...string) {
	p.t.Helper()
	p.await(fmt.Sprintf("%q in %s", parts, selector), func() bool {
		return call[bool](p, `(selector, parts) => {
			const plain = (text) => text.replace(/\s+/g, " ").toLowerCase();
			const all = [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
			const text = plain(all.map((e) => e.innerText ?? e.textContent).join(" "));
			return all.length > 0 && parts.every((part) => text.includes(plain(part)));
		}`, selector, append([]string{}, parts...))
	})
}

// lacks fails if the page has any of the parts in its text now.
func (p *tab) lacks(parts ...string) {
	p.t.Helper()
	text := call[string](p, `() => document.body.innerText`)
	for _, part := range parts {
		if strings.Contains(text, part) {
			p.t.Errorf("the page has %q:\n%s", part, text)
		}
	}
}

func (p *tab) counts(selector string, want int) {
	p.t.Helper()
	p.await(fmt.Sprintf("%d of %s", want, selector), func() bool {
		return call[int](p, `(selector) => document.querySelectorAll(selector).length`, selector) == want
	})
}

// click puts the mouse on the first element that matches and has the text, once nothing covers it.
func (p *tab) click(selector, text string) {
	p.t.Helper()
	var at []float64
	p.await(fmt.Sprintf("%s with %q to click", selector, text), func() bool {
		at = call[[]float64](p, `(selector, text) => {
			const e = [...document.querySelectorAll(selector)].find((e) => e.checkVisibility() && e.textContent.includes(text));
			if (!e) return [];
			e.scrollIntoView({ block: "center" });
			const box = e.getClientRects()[0];
			const at = [box.x + box.width / 2, box.y + box.height / 2];
			return e.contains(document.elementFromPoint(...at)) ? at : [];
		}`, selector, text)
		return len(at) == 2
	})
	p.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (p *tab) press(keys ...string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

func (p *tab) paste(text string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	check(p.t, err)
}

// filter uses the shortcut to the page's filter. KeyEvent would type the slash even though the page prevents that.
func (p *tab) filter(text string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"})
	check(p.t, err)
	p.press(text)
}

func (p *tab) focused(selector, text string) bool {
	p.t.Helper()
	return call[bool](p, `(selector, text) => document.activeElement.matches(selector) && document.activeElement.textContent.includes(text)`, selector, text)
}

// tabTo presses Tab until the focus is on an element that matches and has the text.
func (p *tab) tabTo(selector, text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("Tab to reach %s with %q", selector, text), func() bool {
		p.press(kb.Tab)
		return p.focused(selector, text)
	})
}

// enter is click without a mouse.
func (p *tab) enter(selector, text string) {
	p.t.Helper()
	p.sees(selector, text)
	p.tabTo(selector, text)
	// KeyEvent sends the character apart from the key, and it would press whatever has the focus after a link.
	_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: input.DispatchKeyEventTypeKeyDown, Key: "Enter", Code: "Enter", Text: "\r", WindowsVirtualKeyCode: 13,
	})
	check(p.t, err)
}

func (p *tab) escape() {
	p.t.Helper()
	p.press(kb.Escape)
	p.counts("dialog", 0)
}

// unbroken fails if an element that matches takes more than one line.
func (p *tab) unbroken(selector string) {
	p.t.Helper()
	p.sees(selector)
	for _, text := range call[[]string](p, `(selector) => [...document.querySelectorAll(selector)]
		.filter((e) => e.getBoundingClientRect().height > 1.5 * parseFloat(getComputedStyle(e).lineHeight)).map((e) => e.textContent)`, selector) {
		p.t.Errorf("%s is broken over lines", text)
	}
}

// fits fails if the page, a dialog or a table can be scrolled sideways.
func (p *tab) fits() {
	p.t.Helper()
	wide := call[[]string](p, `() => [...document.querySelectorAll("html, dialog, .scroll")]
		.filter((e) => e.scrollWidth > e.clientWidth).map((e) => location.hash + ": " + e.tagName + " is " + e.scrollWidth + " px in " + e.clientWidth)`)
	for _, problem := range wide {
		p.t.Error(problem)
	}
}
