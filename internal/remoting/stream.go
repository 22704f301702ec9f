package remoting

import (
	"errors"
	"io"
)

// Stream cuts what a reader gives into frames. It is for clients, which have few
// connections; the broker's transport manages its buffers more closely.
type Stream struct {
	source     io.Reader
	buffer     []byte
	start, end int // buffer[start:end] is read but not yet returned
}

// NewStream returns a Stream that reads up to size bytes at a time, and more for a larger frame.
func NewStream(source io.Reader, size int) *Stream {
	return &Stream{source: source, buffer: make([]byte, max(size, prefixSize))}
}

// Ready reports whether Next would return without reading.
func (s *Stream) Ready() bool {
	size, err := FrameSize(s.buffer[s.start:s.end])
	return err != nil || size > 0 && size <= s.end-s.start
}

// Next returns the next frame, which is valid until the next call.
func (s *Stream) Next() ([]byte, error) {
	for {
		pending := s.buffer[s.start:s.end]
		size, err := FrameSize(pending)
		if err != nil {
			return nil, err
		}
		if size > 0 && size <= len(pending) {
			s.start += size
			return pending[:size], nil
		}
		if size > len(s.buffer) {
			s.buffer = make([]byte, max(size, min(2*len(s.buffer), MaxFrameSize)))
			s.start, s.end = 0, copy(s.buffer, pending)
		} else if s.start > 0 {
			s.start, s.end = 0, copy(s.buffer, pending)
		}
		n, err := s.source.Read(s.buffer[s.end:])
		s.end += n
		if n == 0 && err != nil {
			if errors.Is(err, io.EOF) && s.end > 0 {
				err = io.ErrUnexpectedEOF
			}
			return nil, err
		}
	}
}
