package transport

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/eventually"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

const delayMe, delaySuccess remoting.Code = 2, 3

// serveLate refuses the code delayMe after a delay, with its body as the remark.
func serveLate(t *testing.T, delay time.Duration) *fixture {
	return serve(t, Options{}, func(r *Request) {
		switch r.Code {
		case delayMe:
			r.Later().At(time.Now().Add(delay)).Fail(remoting.FlowControl, string(r.Body))
		case delaySuccess:
			r.Later().At(time.Now().Add(delay)).Reply(remoting.Success, nil)
		default:
			echo(r)
		}
	})
}

func TestADelayedAnswerComesByItself(t *testing.T) {
	const delay = 20 * time.Millisecond
	c, _ := serveLate(t, delay).dial(client.Options{})
	for range 2 {
		began := time.Now()
		if expect(t, c.Start(delaySuccess, nil), remoting.Success, ""); time.Since(began) < delay {
			t.Error("it came early")
		}
	}
}

func TestDelayedAnswersHoldNothingUpAndOutlastNoStop(t *testing.T) {
	f := serveLate(t, time.Hour)
	c, conn := f.dial(client.Options{})
	var calls []*client.Pending
	for range 2 * maxUnanswered {
		calls = append(calls, c.Start(delayMe, []byte(strings.Repeat("x", 1000))))
	}
	expect(t, c.Start(1, []byte("heartbeat")), remoting.Success, "heartbeat")
	expect(t, c.Start(delaySuccess, nil), remoting.Success, "") // since it floods
	if kept := f.server.delayed.Load(); kept < maxDelayed/2 || kept > maxDelayed {
		t.Errorf("%d bytes are kept", kept)
	}
	expect(t, calls[0], remoting.FlowControl, "")
	conn.Stop()
	for _, call := range calls[1:] {
		expect(t, call, remoting.FlowControl, "")
	}

	c, _ = f.dial(client.Options{})
	c.Start(delayMe, nil)
	expect(t, c.Start(1, nil), remoting.Success, "")
	c.Close()
	eventually.True(t, "a closed connection's answers to be dropped", func() bool { return f.server.delayed.Load() == 0 })
}

func TestARequestIsTheSameWhenHandledAgain(t *testing.T) {
	const escaped = "a\x01\"b\"\\"
	var calls int
	c, _ := serve(t, Options{}, func(r *Request) {
		if calls++; calls%3 != 0 {
			r.Conn().Post(r.Conn().shrink)
			r.Again(time.Millisecond)
		} else {
			r.Reply(remoting.Success, append([]byte(string(r.Field("f"))), r.Body...))
		}
	}).dial(client.Options{})
	bodies := []string{"small", strings.Repeat("m", 5000), strings.Repeat("l", 2*largestRead), "last"}
	var pending []*client.Pending
	for _, body := range bodies {
		pending = append(pending, c.Start(1, []byte(body), remoting.String("f", escaped)))
	}
	for i, p := range pending {
		expect(t, p, remoting.Success, escaped+bodies[i])
	}
}
