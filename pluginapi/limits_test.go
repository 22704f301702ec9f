package pluginapi_test

import (
	"errors"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/policy/policyproc"
	api "github.com/tidemarkmq/tidemark/pluginapi"
)

// Limit: The size of an answer
func TestAnswerLimit(t *testing.T) {
	p := launch(t, nil)
	// The answer for each queue takes between 1,000 and 1,024 bytes.
	for queues, want := range map[int]error{4 << 20 / 1024: nil, 4<<20/1000 + 1: policyproc.ErrFailed} {
		if _, err := p.ResolveStart(t.Context(), api.StartFacts{Group: "wordy", Queues: make([]api.Queue, queues)}); !errors.Is(err, want) {
			t.Errorf("%d queues: %v", queues, err)
		}
	}
}
