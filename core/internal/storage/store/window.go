package store

import "time"

// All senders share one log, and a message waits for all that is ahead of it. Large commits are the fastest way through
// a flood, and the slowest for whoever sends little. So for as long as there is such a modest sender, the others keep little in the log.
const (
	allowance   = 8 << 10   // what a sender may always append before it has an answer
	leastWindow = 128 << 10 // beyond that, it waits while the window is unanswered in all
	floodRate   = 100e6     // bytes a second that the window lets through, however slow a commit is

	modestFor = 2 * time.Second // for which a modest sender is expected back
	greedyFor = time.Second     // for which one that has sent more than its allowance in a burst is not modest
)

// Sender is one client's connection. Its zero value is ready, and only the store touches it.
type Sender struct {
	round, used int64 // the batch whose answer renews its allowance, and how much of that is gone
	last, burst int64 // the batch with its latest entry, and its bytes since it last had all its answers
	greedyAt    time.Time
}

// window keeps count of what is on its way through the log. Store.mu guards it, and every Sender.
type window struct {
	taken, answered int64 // batches
	takenBytes      int   // of those that are not answered
	commitTime      time.Duration
	modestAt        time.Time
}

func (w *window) take(b *batch, now time.Time) {
	b.takenAt = now
	w.taken++
	w.takenBytes += len(b.Bytes)
}

func (w *window) answer(b *batch, now time.Time) {
	w.answered++
	w.takenBytes -= len(b.Bytes)
	w.commitTime += (min(now.Sub(b.takenAt).Abs(), time.Second) - w.commitTime) / 32 // a moving average
}

// mustYield reports whether from has to wait for a batch to be answered. There then is one.
func (w *window) mustYield(from *Sender, pending int, now time.Time) bool {
	return from != nil && from.round > w.answered && from.used >= allowance && now.Sub(w.modestAt).Abs() < modestFor &&
		w.takenBytes+pending >= max(leastWindow, int(floodRate*w.commitTime.Seconds()))
}

// charge counts an entry that goes into the pending batch.
func (w *window) charge(from *Sender, size int64, now time.Time) {
	if from == nil {
		return
	}
	if from.round <= w.answered {
		from.round, from.used = w.taken+1, 0
	}
	if from.last <= w.answered {
		if from.burst > 0 && now.Sub(from.greedyAt).Abs() >= greedyFor {
			w.modestAt = now
		}
		from.burst = 0
	}
	from.last, from.used, from.burst = w.taken+1, from.used+size, from.burst+size
	if from.burst >= allowance {
		from.greedyAt = now
	}
}
