package grpc

import "testing"

func TestABufferFitsClosely(t *testing.T) {
	for size := 0; size < 32<<20; size += 1 + size/97 {
		class, rounded := bufferClass(size)
		if again, same := bufferClass(rounded); rounded < size || rounded > max(smallestBuffer, size+size/4) || again != class || same != rounded {
			t.Fatalf("%d bytes get %d of class %d, which come back as %d of class %d", size, rounded, class, same, again)
		}
	}
}
