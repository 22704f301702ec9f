// Package fanout puts an operator's request about a group or a topic to every Tidemark of
// the cluster, and makes one answer of theirs. On a broker that is alone, that is its own.
package fanout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/tidemarkmq/tidemark/core/internal/base/telemetry"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/deciding/journal"
	"github.com/tidemarkmq/tidemark/core/internal/operator/reports"
	"github.com/tidemarkmq/tidemark/core/internal/operator/resets"
	"github.com/tidemarkmq/tidemark/core/internal/operator/resolve"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// Cluster reaches the other brokers. See cluster.Member.
type Cluster interface {
	Tidemarks(ctx context.Context) (names []string, complete bool)
	Others() []string
	Apaches() []string
	PrepareTopic(topics.Config) error
	Call(ctx context.Context, broker string, request, result any) error
	Forget(ctx context.Context, broker string) error
}

// Service is safe for concurrent use. All of its exported fields are required.
type Service struct {
	Broker   string // this one's name
	Cluster  Cluster
	Store    *store.Store
	Journal  *journal.Journal
	Reports  *reports.Reporter
	Resets   *resets.Service
	Classify func(error) *adminapi.Error
	Logger   *slog.Logger

	previews   previews
	unfinished unfinished
	working    singleflight.Group // by a move's id
	changing   sync.Mutex         // held while a topic grows
}

type verb string

const (
	listGroups verb = "groups"
	showGroup  verb = "group"
	planReset  verb = "plan-reset"
	planUndo   verb = "plan-undo"
	planDelete verb = "plan-delete"
	planForget verb = "plan-forget"
	apply      verb = "apply" // without Execute, it only checks
	takeBack   verb = "take-back"
	findParts  verb = "find-parts"
	keepParts  verb = "keep-parts"
	forget     verb = "forget"
	showShare  verb = "share"
	growShare  verb = "grow-share"
)

// request is what one broker asks of another.
type request struct {
	Verb      verb                   `json:"verb"`
	Name      string                 `json:"name,omitempty"` // of a group, a topic, a decision, a move or a broker
	Reset     adminapi.ResetRequest  `json:"reset,omitzero"`
	Forget    adminapi.ForgetRequest `json:"forget,omitzero"`
	Order     resets.Order           `json:"order,omitzero"`
	Uncounted bool                   `json:"uncounted,omitempty"` // the order is wanted, and no plan
	Parts     parts                  `json:"parts,omitempty"`
	Share     share                  `json:"share,omitzero"`
	Execute   bool                   `json:"execute,omitempty"`
	By        string                 `json:"by,omitempty"`
	Caller    telemetry.Caller       `json:"caller,omitempty"` // the operator's trace
	Scope     *access.Scope          `json:"scope,omitempty"`  // of the operator's token
}

type answer struct {
	Refusal  *adminapi.Error         `json:"refusal,omitempty"`
	Groups   []adminapi.GroupSummary `json:"groups,omitempty"`
	Group    adminapi.Group          `json:"group,omitzero"`
	Plan     adminapi.Plan           `json:"plan,omitzero"`
	Order    resets.Order            `json:"order,omitzero"`
	Parts    parts                   `json:"parts,omitempty"`
	Share    share                   `json:"share,omitzero"`
	Undoable bool                    `json:"undoable,omitempty"` // the plan's operation moved a position that the group had

	broker string
}

// absent reports a broker that has nothing of what was asked for, or nothing in the request's scope.
func (a *answer) absent() bool {
	return a.Refusal != nil && (a.Refusal.Status == http.StatusNotFound || a.Refusal.Status == http.StatusForbidden)
}

// refused reports a broker that answered, but with a refusal.
func (a *answer) refused() adminapi.Unreached {
	return adminapi.Unreached{Broker: a.broker, Error: a.Refusal.Message}
}

// Serve answers another broker's request, for this broker alone.
func (s *Service) Serve(body []byte) (any, error) {
	var r request
	if err := json.Unmarshal(body, &r); err != nil {
		return answer{Refusal: s.Classify(adminapi.Invalid("the request's body: %.200v", err))}, nil
	}
	r.By = fmt.Sprintf("%.200s", r.By)
	return s.local(context.Background(), r), nil
}

func (s *Service) local(ctx context.Context, r request) (a answer) {
	var err error
	switch r.Verb {
	case listGroups:
		a.Groups = s.Reports.AllGroups()
	case showGroup:
		a.Group, err = s.Reports.Group(r.Name)
	case planReset, planUndo, planDelete, planForget:
		if a.Order, err = s.order(r); err == nil && !r.Uncounted {
			a.Plan, err = s.Resets.Describe(a.Order)
		}
	case apply:
		if !r.Execute {
			err = s.Resets.Check(r.Order)
		} else if a.Plan, err = s.Resets.ApplyOnce(r.Caller.Resume(ctx), r.Name, r.Order, r.By); a.Plan.Operation != "" && err == nil {
			a.Undoable, err = s.Resets.Undoable(a.Plan.Operation)
		}
	case takeBack:
		a.Plan, err = s.Resets.TakeBack(r.Caller.Resume(ctx), r.Name, r.By)
	case findParts:
		a.Parts, err = s.findParts(r.Name, r.Scope)
	case keepParts:
		err = s.keepParts(r.Parts)
	case showShare:
		a.Share, err = s.share(r.Name)
	case growShare:
		err = s.grow(r.Name, r.Share)
	case forget:
		if err = s.Cluster.Forget(ctx, r.Name); err != nil {
			err = adminapi.NotFound("%v", err)
		}
	default:
		err = adminapi.Invalid("this broker does not know the request %.40q; are all brokers of one release?", r.Verb)
	}
	if err != nil {
		return answer{Refusal: s.Classify(resolve.Suggest(err, r.Scope))}
	}
	return a
}

// scopeOf gives the scope of the token with which an operator asks.
func scopeOf(ctx context.Context) *access.Scope { return access.TokenOf(ctx).Scope }

// everyone names this broker, and then the others. If there may be more, unmet says so.
func (s *Service) everyone(ctx context.Context) (brokers []string, unmet []adminapi.Unreached) {
	others, complete := s.Cluster.Tidemarks(ctx)
	if !complete {
		unmet = []adminapi.Unreached{{Error: "no name server answered, so any broker that " + s.Broker + " has not met is left out"}}
	}
	return append([]string{s.Broker}, others...), unmet
}

// askEveryone puts r to all brokers. The first answer is this one's.
func (s *Service) askEveryone(ctx context.Context, r request) ([]answer, []adminapi.Unreached) {
	brokers, unmet := s.everyone(ctx)
	answers, missed := s.ask(ctx, brokers, r)
	return answers, append(missed, unmet...)
}

// ask puts r to some brokers at once. The answers keep their order.
func (s *Service) ask(ctx context.Context, brokers []string, r request) ([]answer, []adminapi.Unreached) {
	return s.askEach(ctx, brokers, func(int) request { return r })
}

func (s *Service) askEach(ctx context.Context, brokers []string, requestOf func(i int) request) (answers []answer, missed []adminapi.Unreached) {
	all, errs := make([]answer, len(brokers)), make([]error, len(brokers))
	var calls sync.WaitGroup
	for i, name := range brokers {
		if name != s.Broker {
			calls.Go(func() { errs[i] = s.Cluster.Call(ctx, name, requestOf(i), &all[i]) })
		}
	}
	for i, name := range brokers {
		if name == s.Broker {
			all[i] = s.local(ctx, requestOf(i))
		}
	}
	calls.Wait()
	for i, name := range brokers {
		if all[i].broker = name; errs[i] == nil {
			answers = append(answers, all[i])
		} else if !errors.Is(errs[i], errors.ErrUnsupported) {
			missed = append(missed, adminapi.Unreached{Broker: name, Error: errs[i].Error()})
		}
	}
	return answers, missed
}

// Coverage goes with an answer that is this broker's alone.
func (s *Service) Coverage() adminapi.Coverage {
	return adminapi.Coverage{OtherBrokers: s.Cluster.Others()}
}

// apacheNotes names the brokers that a change to the whole cluster cannot reach.
func (s *Service) apacheNotes() (notes []string) {
	for _, name := range s.Cluster.Apaches() {
		notes = append(notes, fmt.Sprintf("Broker %s is no Tidemark, and is left as it is.", name))
	}
	return notes
}

// nowhere is the refusal of a request that no broker could serve.
func nowhere(answers []answer, missed []adminapi.Unreached) error {
	refusal := adminapi.Error{Status: http.StatusServiceUnavailable, Message: "nothing was done"}
	if len(answers) > 0 {
		refusal = *answers[0].Refusal
	}
	for _, m := range missed {
		if refusal.Message += "; "; m.Broker != "" {
			refusal.Message += m.Broker + " could not be reached: "
		}
		refusal.Message += m.Error
	}
	return &refusal
}

// Forget has every broker stop expecting one that is gone for good.
func (s *Service) Forget(ctx context.Context, broker string) (adminapi.Forgotten, error) {
	answers, missed := s.askEveryone(ctx, request{Verb: forget, Name: broker})
	result := adminapi.Forgotten{Broker: broker}
	for _, a := range answers {
		if a.Refusal == nil {
			result.By = append(result.By, a.broker)
		}
	}
	for _, m := range missed {
		if m.Broker != broker {
			result.Unreached = append(result.Unreached, m)
		}
	}
	if result.By == nil {
		return result, nowhere(answers, result.Unreached)
	}
	return result, nil
}
