package bench

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"time"
)

const (
	// A body begins with its sequence number and the time when it was sent.
	stampSize = 16
	// noiseSize is far beyond the window of any compression that a store might use.
	noiseSize = 4 << 20
)

// Bodies are cut from random bytes at a place that follows from their sequence
// number, so a reader can check every byte without having kept any.
type Bodies struct {
	size  int
	noise []byte
	epoch time.Time
}

// NewBodies returns bodies of one size, which is at least 16 bytes.
func NewBodies(size int) Bodies {
	b := Bodies{size: size, noise: make([]byte, noiseSize+size), epoch: time.Now()}
	_, _ = rand.NewChaCha8([32]byte{}).Read(b.noise) // it never fails
	return b
}

// Now is the clock that bodies carry.
func (b *Bodies) Now() time.Duration { return time.Since(b.epoch) }

// filling follows on from the last, which is easy on the caches. An odd step comes to every place before any again.
func (b *Bodies) filling(sequence uint64) []byte {
	return b.noise[sequence*uint64(b.size|1)%noiseSize:][:b.size-stampSize]
}

// Append adds a body to dst.
func (b *Bodies) Append(dst []byte, sequence uint64, sentAt time.Duration) []byte {
	dst = binary.BigEndian.AppendUint64(dst, sequence)
	dst = binary.BigEndian.AppendUint64(dst, uint64(sentAt))
	return append(dst, b.filling(sequence)...)
}

// Check reads what Append wrote.
func (b *Bodies) Check(body []byte) (sequence uint64, sentAt time.Duration, intact bool) {
	if len(body) != b.size {
		return 0, 0, false
	}
	sequence, sentAt = binary.BigEndian.Uint64(body), time.Duration(binary.BigEndian.Uint64(body[8:]))
	return sequence, sentAt, bytes.Equal(body[stampSize:], b.filling(sequence))
}

// scatter maps neighbouring numbers far apart, and not in proportion.
func scatter(n uint64) uint64 {
	n = (n + 1) * 0x9E3779B97F4A7C15
	n = (n ^ n>>32) * 0x9E3779B97F4A7C15
	return n ^ n>>29
}

// Tally stands for a set of messages. Two are equal only if the sets are, so a
// loss cannot hide behind a duplicate.
type Tally struct {
	count int64
	sum   uint64
}

// Count returns the number of messages.
func (t *Tally) Count() int64 { return t.count }

// Add puts one message in the set.
func (t *Tally) Add(sequence uint64) { t.Merge(Tally{1, scatter(sequence)}) }

// Merge adds the messages of another set.
func (t *Tally) Merge(other Tally) {
	t.count += other.count
	t.sum += other.sum
}
