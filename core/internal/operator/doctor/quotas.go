package doctor

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/quota"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// QuotaStatuses lists every user's quotas. With the ACL off, none is in force.
func (d *Doctor) QuotaStatuses() []quota.Status {
	if !d.ACL.Enabled() {
		return nil
	}
	return d.Quotas.Statuses(d.ACL.Users(), d.Topics.CreatedBy)
}

// quotas reports who has been held back of late, and quotas that are for nobody.
func (e *exam) quotas() {
	if !e.ACL.Enabled() {
		return
	}
	for _, s := range e.QuotaStatuses() {
		if f, held := heldBack(s, e.now); held {
			e.report(f)
		}
	}
	for _, name := range e.Quotas.Named() {
		if e.ACL.Find(name) == nil {
			e.report(adminapi.Finding{
				Check: "quota", Problem: fmt.Sprintf("%s has a quota for user %s, and there is no such user", config.FileName, name),
				Cure: "create the user with mqadmin createUser; or give its table a secret, or correct its name, then run: broker reload",
			})
		}
	}
}

func heldBack(s quota.Status, now time.Time) (f adminapi.Finding, held bool) {
	how, last := "refused", s.LastRefused
	if now.Sub(last) >= recentRequest {
		how, last = "slowed", s.LastSlowed
	}
	limit, counts, other := fmt.Sprint(s.Limit), fmt.Sprintf("%d requests refused", s.Refused), ""
	switch s.Quota {
	case quota.SendRate, quota.PullRate:
		limit, counts, other = humanize.IBytes(uint64(s.Limit))+" a second", fmt.Sprintf("%d requests slowed and %d refused", s.Slowed, s.Refused), "leave it if that is meant"
	case quota.MaxConnections:
		other = "have it close clients that it does not need"
	case quota.MaxTopics:
		other = "create the topic for it, or delete one that it has created"
	}
	return adminapi.Finding{
		Check:   "quota",
		Problem: fmt.Sprintf("user %s was %s %v ago by its %s of %s (%s so far)", s.User, how, now.Sub(last).Round(time.Second), s.Quota, limit, counts),
		Cure:    fmt.Sprintf("%s; or raise %s for that user in %s, then run: broker reload", other, s.Quota, config.FileName),
	}, now.Sub(last) < recentRequest
}
