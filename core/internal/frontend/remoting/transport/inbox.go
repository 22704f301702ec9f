package transport

import (
	"sync"
	"sync/atomic"

	"github.com/tidemarkmq/tidemark/core/internal/base/memory"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// Read buffers come in sizes of 1 KiB, 4 KiB and so on, up to the largest frame.
const (
	smallestRead = 1 << 10
	largestRead  = 256 << 10 // only a single larger frame gets more
	readClasses  = 8
)

var readBuffers [readClasses]sync.Pool

func classSize(class int) int { return smallestRead << (2 * class) }

// inbox holds input until it makes whole frames. Its buffer grows only when
// input has filled it, so memory follows what a client has sent, not what it
// claims that it will.
type inbox struct {
	account    *memory.Account // is charged for buffer
	buffer     *Buffer
	class      int
	start, end int  // buffer.B[start:end] is not yet handled
	cramped    bool // the last read filled the buffer
	reserved   int  // the size of the one large frame that buffer is for, if it is
	large      atomic.Bool
}

// next returns the next whole frame, or nil. It is valid until space or shrink.
func (in *inbox) next() ([]byte, error) {
	if in.start == in.end {
		return nil, nil
	}
	pending := in.buffer.B[in.start:in.end]
	size, err := remoting.FrameSize(pending)
	if size == 0 || size > len(pending) {
		return nil, err
	}
	in.start += size
	return pending[:size], nil
}

// space returns room for the next read, once next has run out of frames and makeRoom has returned.
func (in *inbox) space() []byte {
	switch {
	case in.reserved > 0:
		return in.buffer.B[in.end:in.reserved]
	case in.buffer == nil:
		in.move(0)
	case in.cramped && in.grow():
	case in.start > 0:
		in.start, in.end = 0, copy(in.buffer.B, in.buffer.B[in.start:in.end])
	}
	return in.buffer.B[in.end:]
}

func (in *inbox) filled(n int) {
	in.end += n
	in.cramped = in.end == len(in.buffer.B)
}

// shrink moves to the smallest buffer that has room to spare.
func (in *inbox) shrink() {
	class := 0
	for class < in.class && classSize(class) <= in.end-in.start {
		class++
	}
	if class < in.class && in.reserved == 0 {
		in.move(class)
	}
}

func (in *inbox) move(class int) {
	buffer, _ := readBuffers[class].Get().(*Buffer)
	if buffer == nil {
		buffer = &Buffer{B: make([]byte, classSize(class))}
	}
	kept := 0
	if in.buffer != nil {
		kept = copy(buffer.B, in.buffer.B[in.start:in.end])
	}
	in.account.Add(len(buffer.B))
	in.release()
	in.buffer, in.class, in.end = buffer, class, kept
	in.large.Store(class > 0)
}

func (in *inbox) release() {
	if in.buffer != nil {
		in.account.Release(len(in.buffer.B))
		readBuffers[in.class].Put(in.buffer)
	}
	in.buffer, in.class, in.start, in.end, in.cramped = nil, 0, 0, 0, false
}
