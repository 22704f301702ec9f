package faults

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
)

const (
	topic  = "orders"
	queues = 3
)

// A message's id decides all about it, so whoever meets one can tell what it should be.
type id uint64

type kind int

const (
	plain kind = iota
	delayed
	committed
	rolledBack
)

func (n id) random() *rand.Rand { return rand.New(rand.NewPCG(uint64(n), 0)) }

func (n id) queue() int { return int(n % queues) }

func (n id) kind() kind { return [...]kind{7: delayed, 8: committed, 9: rolledBack}[n%10] }

func (n id) body() []byte {
	random := n.random()
	size := 8 + random.IntN(600)
	if random.IntN(25) == 0 {
		size = 20<<10 + random.IntN(150<<10) // so that segments fill
	}
	body := binary.BigEndian.AppendUint64(make([]byte, 0, size+8), uint64(n))
	for len(body) < size {
		body = binary.BigEndian.AppendUint64(body, random.Uint64())
	}
	return body
}

func identify(body []byte) (n id, intact bool) {
	if len(body) >= 8 {
		n = id(binary.BigEndian.Uint64(body))
	}
	return n, bytes.Equal(body, n.body())
}

type place struct {
	queue  int
	offset int64
}

// moment is a time in one run of the broker.
type moment struct {
	run int
	at  time.Time
}

// history is all that clients did and were told.
type history struct {
	retention time.Duration

	sends    map[id]*send
	sights   []sight
	promises []promise
	floors   []floor
	// losses has, for each run that may lose its last writes, the time from which on it may.
	losses map[int]time.Time

	// What the broker says at the end.
	ends      [queues]int64
	positions map[string][queues]int64 // of the groups that consume
	decisions []decision.Decision
}

type send struct {
	began    time.Time
	acked    *moment
	offset   int64  // of a plain message that was acknowledged
	offsetID string // the id that the broker gave it
}

// sight is a message that a reader was given.
type sight struct {
	moment
	place
	reader string
	id     id
	intact bool
}

// auditor reads without being a group, after each recovery and at the end.
const auditor = "auditor"

// promise is a start or a reset that the broker answered.
type promise struct {
	kind  decision.Kind
	group string
	place
	// For a group that does not consume: where it was found after the next crash, or
	// -1; and where a later reset, answered or not, may have put it.
	found, orAt *int64
}

// floor is a queue's min, as it was seen.
type floor struct {
	place
	at time.Time
}

// inDoubt reports whether what the broker said at m was allowed to be lost.
func (h *history) inDoubt(m moment) bool {
	from, lossy := h.losses[m.run]
	return lossy && !m.at.Before(from)
}
