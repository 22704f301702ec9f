package traffic

import (
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/base/histogram"
)

const ms, kib = int64(time.Millisecond), 1 << 10

// Apache RocketMQ's buckets.
var (
	latencyBounds = []int64{ms, 3 * ms, 5 * ms, 7 * ms, 10 * ms, 100 * ms, 1000 * ms, 2000 * ms, 3000 * ms}
	sizeBounds    = []int64{kib, 4 * kib, 512 * kib, 1024 * kib, 2048 * kib, 4096 * kib}
)

// Result is what became of an answer.
type Result uint8

// The results.
const (
	Answered  Result = iota
	Oneway           // the client asked for none
	Cancelled        // it was withheld, or the client had gone
)

// Exchange is a kind of remoting request, with its outcome. It is eight bytes, which a map finds fastest.
type Exchange struct {
	Request  int32
	Response int16
	Result   Result
	LongPoll bool
}

// Call is the same for gRPC.
type Call struct {
	Method   string
	Status   int32
	Result   Result
	LongPoll bool
}

// Requests has the time that requests took.
type Requests struct {
	Remoting *histogram.Family[Exchange]
	GRPC     *histogram.Family[Call]
}

func newRequests() *Requests {
	return &Requests{histogram.NewFamily[Exchange](latencyBounds), histogram.NewFamily[Call](latencyBounds)}
}
