//go:build long

package resets

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// Limit: Data read to count the messages of a preview that match the filter
func TestAtFullSizeCount(t *testing.T) {
	for filter, limit := range map[string]int64{"a": 200_000, "n > 0": 100_000} {
		synctest.Test(t, func(t *testing.T) { // in which reading takes no time
			r := newRig(t)
			r.deploy("g", filter)
			m := message.Message{Topic: "T", Properties: message.Properties{}.Append(message.Tags, "other")}
			unwanted := store.Message{Queue: r.Consumers.Store.Queue("T", 0), Tag: message.TagHash([]byte("other")), Payload: m.Append(nil)}
			for _, step := range []struct {
				sent int64
				want adminapi.Counts
			}{{limit, adminapi.Counts{}}, {1, adminapi.Counts{Skipped: limit + 1, BeforeFilter: true}}} {
				_, err := r.Consumers.Store.Write(store.Entry{Messages: slices.Repeat([]store.Message{unwanted}, int(step.sent))})
				mt.Must(t, err)
				if _, plan := r.preview("g", adminapi.ResetRequest{To: "latest"}); plan.Counts != step.want {
					t.Errorf("%s: got %+v, want %+v", filter, plan.Counts, step.want)
				}
			}
		})
	}
}
