//go:build browser

package console

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidemarkmq/tidemark/internal/client"
)

// freeze stops the broker's process. Its ports still take connections, and answer nothing.
func (s *scene) freeze() (thaw func()) {
	pid := s.Pid()
	check(s.t, syscall.Kill(pid, syscall.SIGSTOP))
	thaw = func() { check(s.t, syscall.Kill(pid, syscall.SIGCONT)) }
	s.t.Cleanup(thaw)
	return thaw
}

func TestAFrozenBrokerDoesNotLookHealthy(t *testing.T) {
	s := billing(t)
	untouched := newTab(t, s.Admin, 1280)
	untouched.open("/")
	untouched.sees("body", "The doctor finds nothing wrong", "Updated")
	moving, leaving := newTab(t, s.Admin, 375), newTab(t, s.Admin, 1280)
	moving.previewTwoHoursAgo()
	leaving.open("/topics")
	leaving.sees("h1", "Topics")

	thaw := s.freeze()
	leaving.click("nav a", "Groups")
	moving.click("button", "Apply reset")
	moving.sees(".reset", "Finding out whether the reset was made")
	leaving.sees("main [role=alert]", "The broker", "not answer")
	leaving.counts("table", 0)
	last := call[string](untouched, `() => document.querySelector("#updated time").textContent`)
	untouched.sees(".stale #trouble", "not answer", "What you see is from "+last)
	untouched.sees("#updated", "Stale since")

	thaw()
	moving.sees(".reset", "The reset is done", "20 messages to replay")
	leaving.sees("main", "billing")
	untouched.counts("body:not(.stale) #trouble:empty", 1)
	s.standsAt(0)
}

// lossy stands before a broker, and loses the next change or its answer when told to.
type lossy struct {
	address string
	next    atomic.Pointer[loss]
}

type loss struct {
	arrives   bool   // only the answer is lost
	meanwhile func() // runs before the console can ask again
}

func newLossy(s *scene) *lossy {
	l := &lossy{}
	broker := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Admin})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var lost *loss
		if bytes.Contains(body, []byte(`"execute":true`)) || strings.HasSuffix(r.URL.Path, "/apply") || strings.HasSuffix(r.URL.Path, "/send") {
			lost = l.next.Swap(nil)
		}
		switch {
		case lost == nil:
			broker.ServeHTTP(w, r)
		case lost.arrives:
			broker.ServeHTTP(httptest.NewRecorder(), r)
			if lost.meanwhile != nil {
				lost.meanwhile()
			}
			w.Header().Set("Content-Length", "100") // the connection ends short of that
			_, _ = io.WriteString(w, "{")
		default:
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	}))
	s.t.Cleanup(front.Close)
	l.address = front.Listener.Addr().String()
	return l
}

func (l *lossy) tab(t *testing.T) *tab {
	p := newTab(t, l.address, 1280)
	p.expected = []string{"ERR_CONTENT_LENGTH_MISMATCH", "status of 504", "status of 404"}
	return p
}

func TestALostAnswerIsFoundOutAndNothingIsDoneTwice(t *testing.T) {
	s := billing(t)
	l := newLossy(s)
	p := l.tab(t)

	p.previewTwoHoursAgo()
	l.next.Store(&loss{arrives: true, meanwhile: func() { s.reset("orders", "3") }})
	p.click("button", "Apply reset")
	p.sees(".reset", "The reset is done", "20 messages to replay")
	s.standsAt(3)

	s.giveUp("billing", s.send("orders", client.Message{Body: []byte("a hard case")}))
	p.open("/messages?by=dead&value=billing")
	p.click(".entry", "a hard case")
	p.click("dialog button", "Resend this one")
	l.next.Store(&loss{arrives: true})
	p.click("dialog .primary", "Resend")
	p.sees("dialog", "Resent 1 message")
	if retries := s.positions(true)[0].Max; retries != 1 {
		t.Errorf("%d messages were resent, want 1", retries)
	}

	p.open("/topics/orders")
	p.click("button", "Send a test message")
	l.next.Store(&loss{arrives: true})
	p.press("hello")
	p.click("dialog .primary", "Send")
	p.sees("dialog", "Stored on queue")
	p.sees(".figures", "Messages 22")
	p.escape()

	p.click("button", "Delete…")
	p.sees("dialog", "cannot be undone")
	l.next.Store(&loss{arrives: true, meanwhile: func() { s.topic("orders", 3) }})
	p.press("orders", kb.Enter)
	p.sees("dialog", "The topic is deleted")
	s.hasQueues("orders", 3, 3) // the one that was made meanwhile
}

func TestAChangeThatNeverArrivedIsNotCalledDone(t *testing.T) {
	s := billing(t)
	l := newLossy(s)
	p := l.tab(t)
	p.open("/topics/orders")
	p.click("button", "Send a test message")
	l.next.Store(&loss{})
	p.press("hello")
	p.click("dialog .primary", "Send")
	p.sees("dialog [role=alert]", "no sign that the message was sent", "status 504")
	p.escape()

	p.click("button", "Delete…")
	p.sees("dialog", "Messages 20")
	l.next.Store(&loss{})
	p.press("orders", kb.Enter)
	p.sees("dialog [role=alert]", "no sign that the topic was deleted")
	s.hasQueues("orders", 2, 2)
}

func TestAnOperatorCanStopAsking(t *testing.T) {
	s := billing(t)
	p := newTab(t, s.Admin, 1280)
	p.expected = []string{"net::ERR_"}
	p.previewTwoHoursAgo()
	s.Kill()
	p.click("button", "Apply reset")
	p.click("button", "Stop asking")
	p.sees(".reset [role=alert]", "It is not known whether the reset was made")
}
