package position

import (
	"slices"

	"github.com/tidemarkmq/tidemark/internal/decision"
)

// Open is the stored state of a queue that has no start.
type Open struct {
	// Held is true if some client may be pulling at an offset that means nothing: a placeholder, or a position that has been deleted.
	Held bool `json:"held,omitempty"`
	// Choosing is where the queue ended when a client was first told to choose its own start, if one was.
	Choosing *int64 `json:"choosing,omitempty"`
	// Waiting is true if the policy wants an operator to give the start.
	Waiting bool `json:"waiting,omitempty"`
	// Why is its reason for that.
	Why string `json:"why,omitempty"`
	// Lost is the offset below which the loss of its messages is on record.
	Lost int64 `json:"lost,omitempty"`
}

// Open describes a queue that has no start.
func (q *Queue) Open() Open { return q.open }

// Hold notes that a client was given a placeholder.
func (q *Queue) Hold() {
	if !q.open.Held {
		q.open.Held = true
		q.saveNow()
	}
}

// LetChoose notes that a client was told to choose, when the queue ended at end.
func (q *Queue) LetChoose(end int64) {
	if q.open.Choosing == nil {
		q.open.Choosing = new(end)
		q.saveNow()
	}
}

// Wait leaves the start to an operator, by decision d.
func (q *Queue) Wait(d decision.Decision, facts any) {
	q.open.Waiting, q.open.Why, d.Result = true, d.Reason, decision.Waiting
	q.Record(d, facts)
}

// Start gives every lane its first position, by decision d.
func (q *Queue) Start(offset int64, d decision.Decision, facts any) {
	q.begin(offset, &d)
	q.Record(d, facts)
}

// begin notes in d all that the start passes: old history, and whatever has expired unrecorded since the anchor.
func (q *Queue) begin(offset int64, d *decision.Decision) {
	t := q.topic
	if len(t.lanes) == 0 {
		t.appendLane(&Lane{Live: true, Implicit: true})
		t.save()
	}
	d.To = new(offset)
	if lo, _ := q.Range(); min(lo, q.Lowest()) < offset {
		d.Skipped = &decision.Range{From: min(lo, q.Lowest()), To: offset}
	}
	q.tracks, q.open = slices.Repeat([]track{trackAt(offset)}, len(t.lanes)), Open{}
	q.start, q.startedAt = offset, t.book.world.Now()
	q.movedAt, q.warned, q.loadedEnd = q.startedAt, 0, 0
	q.moves++
}
