package metrics

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/quota"
)

func (r *reading) quotas() {
	for _, q := range r.Doctor.QuotaStatuses() {
		s := r.with(attribute.String("user", q.User), attribute.String("quota", string(q.Quota)))
		s.set(quotaLimit, q.Limit)
		s.set(quotaRefused, q.Refused)
		if q.Quota == quota.SendRate || q.Quota == quota.PullRate {
			s.set(quotaBytes, q.Used)
			s.set(quotaSlowed, q.Slowed)
		} else {
			s.set(quotaUsed, q.Used)
		}
	}
}
