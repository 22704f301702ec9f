package harness

import (
	"io"
	"net"
	"sync"
	"time"
)

// Delay has the link hold what it carries for a time in each direction, without limiting its rate.
// Connections that were made before the first call are left as they are. A delay of 0 takes the same steps but the wait.
func (l *Link) Delay(oneWay time.Duration) { l.delay.Store(&oneWay) }

// parcel is one read's bytes, on their way.
type parcel struct {
	data []byte
	due  time.Time
}

var parcels = sync.Pool{New: func() any { return new(parcel) }}

// delayLine passes on each write when it is due.
type delayLine struct {
	link   *Link
	queue  chan *parcel
	closed chan struct{}
}

func (l *Link) newDelayLine(to net.Conn) *delayLine {
	d := &delayLine{link: l, queue: make(chan *parcel, 1024), closed: make(chan struct{})}
	go func() {
		defer close(d.closed)
		timer, err := newFineTimer()
		if err != nil {
			return
		}
		defer timer.Close()
		for p := range d.queue {
			if wait := time.Until(p.due); wait > 0 && timer.sleep(wait) != nil {
				return
			}
			if _, err := to.Write(p.data); err != nil {
				return
			}
			parcels.Put(p)
		}
	}()
	return d
}

func (d *delayLine) Write(data []byte) (int, error) {
	p := parcels.Get().(*parcel)
	p.due = time.Now().Add(*d.link.delay.Load())
	p.data = append(p.data[:0], data...)
	select {
	case d.queue <- p:
		return len(data), nil
	case <-d.closed:
		return 0, io.ErrClosedPipe
	}
}

// finish returns once all that was written has been passed on, or cannot be.
func (d *delayLine) finish() {
	close(d.queue)
	<-d.closed
}
