package broker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/groupconfig"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/quota"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/cluster"
	"github.com/tidemarkmq/tidemark/core/internal/cluster/nameserver/kvconfig"
	"github.com/tidemarkmq/tidemark/core/internal/cluster/nameserver/routes"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/consume"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/filter"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/pop"
	"github.com/tidemarkmq/tidemark/core/internal/producing/delays"
	"github.com/tidemarkmq/tidemark/core/internal/producing/lookup"
	"github.com/tidemarkmq/tidemark/core/internal/producing/produce"
	"github.com/tidemarkmq/tidemark/core/internal/producing/transactions"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// Kind is the reason for a refusal, as far as a client can act on it.
type Kind int

// The kinds. An error that wraps errors of several has the first.
const (
	Internal       Kind = iota // no refusal, but the broker's own fault
	Denied                     // the caller is unknown, or lacks a right
	Invalid                    // a name, number or setting that can never be right
	NoTopic                    // the topic does not exist
	Closed                     // an operator has closed the broker, topic or group to this
	OverLimit                  // there would be too many of something
	Conflict                   // a name is taken, or a message can no longer be recalled
	BadMessage                 // the message's content is illegal
	Failed                     // what the request refers to is gone, or is not as it says
	NotFound                   // a look-up found nothing
	Unavailable                // this node cannot store, or cannot reach its archive, for now
	BadFilter                  // the filter's expression cannot be parsed
	NoGroup                    // the group does not exist, or cannot
	NoSubscription             // the connection has not subscribed to the topic
	Busy                       // the same request may succeed in a moment
	Stale                      // a receipt names no message that is in flight
	Throttled                  // the user is further over its rate than slowing it can mend
)

// causes lists the parts' errors by their kind.
var causes = [...][]error{
	Denied:         {access.ErrDenied},
	Invalid:        {access.ErrInvalid, message.ErrBadName, topics.ErrBadQueue, topics.ErrInvalid, routes.ErrInvalid, groupconfig.ErrInvalid, kvconfig.ErrInvalid, groups.ErrNoQueue},
	NoTopic:        {topics.ErrNotFound},
	Closed:         {topics.ErrNoPermission, consume.ErrNoPermission},
	OverLimit:      {topics.ErrTooMany, routes.ErrFull, groups.ErrLimit, topics.ErrQuota, quota.ErrConnections},
	Conflict:       {routes.ErrNameTaken, delays.ErrNoRecall},
	BadMessage:     {produce.ErrIllegal},
	Failed:         {produce.ErrGone, transactions.ErrWrongGroup, groups.ErrOutOfRange},
	NotFound:       {kvconfig.ErrNotFound, lookup.ErrNotFound},
	Unavailable:    {store.ErrDiskFull, store.ErrNotLeader, store.ErrArchive, store.ErrFetching},
	BadFilter:      {filter.ErrInvalid},
	NoGroup:        {consume.ErrNoGroup},
	NoSubscription: {consume.ErrNoSubscription},
	Busy:           {transactions.ErrTooMany, store.ErrBusy, store.ErrNoRoom, consume.ErrTryAgain, groups.ErrTooFast, cluster.ErrNoRoute},
	Stale:          {pop.ErrStale},
	Throttled:      {quota.ErrRate},
}

// KindOf gives the kind of an error from this package or from one of the Parts.
func KindOf(err error) Kind {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.kind
	}
	for kind, list := range causes {
		if slices.ContainsFunc(list, func(cause error) bool { return errors.Is(err, cause) }) {
			return Kind(kind)
		}
	}
	return Internal
}

// refusal is an error of the broker's own.
type refusal struct {
	error
	kind Kind
}

func refuse(kind Kind, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), kind}
}
