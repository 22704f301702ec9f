//go:build browser

package console

import (
	"testing"

	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func TestThePagesSayWhatIsKeptAndHeld(t *testing.T) {
	s := newScene(t, "[[storage.rule]]\ntopic = 'orders'\nretention = '1s'")
	s.topic("orders", 1)
	s.member("worker", remoting.Clustering, "orders").Close()
	s.sendMany("orders", "", 5)
	p := newTab(t, s.Admin, 375)
	p.open("/groups/billing")
	p.sees("main", "Held past retention", "Oldest kept until", "keep_unread", "5 unread messages")
	p.fits()
	p.open("/")
	p.sees("[aria-label='Held past retention']", "billing on orders")
	p.open("/topics/orders")
	p.sees("[aria-label='What it keeps']", "By age 1 second", "Storage rule orders")
}
