package grpc

import (
	"math/bits"
	"sync"
)

// Buffers come in four sizes to each power of two, so that none is much larger than what is charged for its content.
// gRPC would not give back one of 1 KiB or less.
const smallestBuffer = 2 << 10

var spareBuffers [4 * 32]sync.Pool

// bufferClass gives the least size that is no less than size, and its number.
func bufferClass(size int) (class, rounded int) {
	last := max(size, smallestBuffer) - 1
	shift := bits.Len(uint(last)) - 3
	return 4*shift + last>>shift - 4, (last>>shift + 1) << shift
}

// newBuffer gives an empty buffer with room for size bytes.
func newBuffer(size int) *[]byte {
	class, rounded := bufferClass(size)
	if b, ok := spareBuffers[class].Get().(*[]byte); ok {
		return b
	}
	return new(make([]byte, 0, rounded))
}

func freeBuffer(b *[]byte) {
	class, _ := bufferClass(cap(*b))
	*b = (*b)[:0]
	spareBuffers[class].Put(b)
}
