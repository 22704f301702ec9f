//go:build browser

package console

import (
	"fmt"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/client"
)

// crowded is a scene with a thousand small topics, and a group billing on a topic of a thousand queues.
func crowded(t testing.TB) *scene {
	s := newScene(t)
	for i := range 1000 {
		s.topic(fmt.Sprint("topic-", i), 1)
	}
	s.topic("wide", 1000)
	s.join(client.Consumer{Group: "billing", Topic: "wide"})()
	return s
}

func TestLongListsArePaged(t *testing.T) {
	p := newTab(t, crowded(t).Admin, 1280)
	p.open("/topics")
	p.sees(".pager", "1–50 of 1,001")
	p.click("button", "Next")
	p.sees(".pager", "51–100 of 1,001")
	p.click("th button", "Queues")
	p.click("th button", "Queues")
	p.sees("tbody tr:first-child", "wide")
	p.filter("topic-999")
	p.counts("tbody tr", 1)

	p.open("/groups/billing")
	p.sees("main", "Offsets of 1,000 queues", "1–8 of 1,000", "1–16 of 1,000")
	if nodes := call[int](p, `() => document.querySelectorAll("*").length`); nodes > 1000 {
		t.Errorf("the page has %d elements", nodes)
	}
}

// BenchmarkPages goes from an empty page to one that is fetched and laid out.
func BenchmarkPages(b *testing.B) {
	s := crowded(b)
	for i := range 1000 {
		s.join(client.Consumer{Group: fmt.Sprint("group-", i), Topic: fmt.Sprint("topic-", i)})()
	}
	for name, hash := range map[string]string{"overview": "/", "topics": "/topics", "topic": "/topics/wide", "groups": "/groups", "group": "/groups/billing"} {
		b.Run(name, func(b *testing.B) {
			p := newTab(b, s.Admin, 1280)
			p.open("/nowhere")
			p.sees("h1", "No such page")
			for b.Loop() {
				for _, next := range []string{hash, "/nowhere"} {
					call[float64](p, `(hash) => new Promise((resolve) => {
						const main = document.querySelector("main");
						new MutationObserver((_, observer) => {
							observer.disconnect();
							requestAnimationFrame(() => resolve(main.offsetHeight));
						}).observe(main, { childList: true });
						location.hash = hash;
					})`, next)
				}
			}
		})
	}
}
