package fanout

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// Previews are kept in memory, since looking must write nothing. Past a limit, the oldest go.
const (
	previewLife     = time.Hour
	maxPreviews     = 1024
	maxPreviewBytes = 64 << 20
	// maxMoveBytes lets a move fit in one value of the store, and its parts in a frame.
	maxMoveBytes = 8 << 20
)

// newID gives one that sorts after the earlier ones. Its p tells it from a decision's.
func newID() string {
	return "p" + strconv.FormatInt(time.Now().UnixMilli(), 36) + strings.ToLower(rand.Text()[:8])
}

type previews struct {
	mu   sync.Mutex
	kept []preview // oldest first
}

type preview struct {
	id   string
	made time.Time
	move []byte
}

func (m move) encode() ([]byte, error) {
	encoded, err := json.Marshal(m)
	if err == nil && len(encoded) > maxMoveBytes {
		err = adminapi.Conflict("the plan takes over %d MiB; move one broker at a time, at its own admin port and with no preview", maxMoveBytes>>20)
	}
	return encoded, err
}

// keep gives m's plan, with the id that applies it.
func (ps *previews) keep(m move) adminapi.Plan {
	plan := m.join()
	encoded, err := m.encode()
	if err != nil {
		plan.Notes = append(plan.Notes, fmt.Sprintf("This preview cannot be kept: %v.", err))
		return plan
	}
	plan.Preview = newID()
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.kept = append(ps.kept, preview{plan.Preview, time.Now(), encoded})
	bytes := 0
	for i, p := range slices.Backward(ps.kept) {
		if bytes += len(p.move); bytes > maxPreviewBytes || len(ps.kept)-i > maxPreviews || time.Since(p.made) > previewLife {
			ps.kept = slices.Delete(ps.kept, 0, i+1)
			break
		}
	}
	return plan
}

func (ps *previews) get(id string) (m move, err error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	at := slices.IndexFunc(ps.kept, func(p preview) bool { return p.id == id })
	if at < 0 || time.Since(ps.kept[at].made) > previewLife {
		return m, noPreview(id)
	}
	err = json.Unmarshal(ps.kept[at].move, &m)
	return m, err
}

func noPreview(id string) error {
	return adminapi.NotFound("this broker has no preview %.40q, and has moved nothing now; a preview lasts an hour, or until a restart, so make a new one", id)
}

func (ps *previews) drop(id string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.kept = slices.DeleteFunc(ps.kept, func(p preview) bool { return p.id == id })
}
