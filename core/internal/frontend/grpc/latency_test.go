package grpc_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/eventually"
)

func TestCallsAreTimedByMethodAndStatus(t *testing.T) {
	r := start(t, "")
	r.createTopic("t", 1, "")
	c := r.member("x-mq-namespace", "")
	c.send(newMessage("t", "body"))
	c.trySend(newMessage("no such name", "body"))
	eventually.NoError(t, "the histograms", func() error {
		_, _, err := c.tryReceive(c.ctx(), briefly)
		mt.Must(t, err)
		response, err := http.Get("http://" + r.broker.Admin() + "/metrics")
		mt.Must(t, err)
		defer response.Body.Close()
		scrape, err := io.ReadAll(response.Body)
		for _, series := range []string{
			`rpc_latency_milliseconds_count.*polling="false".*"grpc_v2",request_code="send_message",response_code="ok",result="success"} 1\n`,
			`rpc_latency_milliseconds_count.*request_code="send_message",response_code="illegal_topic",result="success"} 1\n`,
			`rpc_latency_milliseconds_count.*polling="true".*request_code="receive_message",response_code="ok"`,
			`message_size_count.*topic="t"} 1\n`,
		} {
			if !regexp.MustCompile(series).Match(scrape) {
				return fmt.Errorf("no %s in\n%s", series, scrape)
			}
		}
		return err
	})
}
