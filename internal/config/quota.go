package config

import (
	"cmp"
	"math"
	"regexp"
	"strings"
)

// Unlimited is the amount of a Limit that limits nothing.
const Unlimited = math.MaxInt64

// Limit is one amount of a Quota.
type Limit struct {
	Amount int64
	Given  bool
}

// Quota is how much of the broker one user may take. The rates are in bytes a second.
type Quota struct {
	SendRate, PullRate, MaxConnections, MaxTopics Limit
}

// Quotas are all that the file says of quotas.
type Quotas struct {
	Default Quota
	ByUser  map[string]Quota // of the file's users and of stored ones
}

// Of gives a user's quota, with Unlimited for what nothing limits. The default is not for administrators.
func (q Quotas) Of(user string, admin bool) Quota {
	own, others, none := q.ByUser[user], q.Default, Limit{Amount: Unlimited}
	if admin {
		others = Quota{}
	}
	return Quota{
		SendRate:       cmp.Or(own.SendRate, others.SendRate, none),
		PullRate:       cmp.Or(own.PullRate, others.PullRate, none),
		MaxConnections: cmp.Or(own.MaxConnections, others.MaxConnections, none),
		MaxTopics:      cmp.Or(own.MaxTopics, others.MaxTopics, none),
	}
}

var perSecond = regexp.MustCompile(`(?i)/\s*s(ec|econd)?\s*$`)

func (q *Quota) keys() keys {
	const most = 1_000_000
	rate := func(dst *int64) setter {
		set := size(dst, 1<<10, 1<<40)
		return func(value any) error {
			if s, ok := value.(string); ok {
				value = perSecond.ReplaceAllString(s, "")
			}
			return set(value)
		}
	}
	count := func(least int) func(*int64) setter {
		return func(dst *int64) setter {
			return func(value any) error {
				var n int
				err := integer(&n, least, most)(value)
				*dst = int64(n)
				return err
			}
		}
	}
	return keys{
		"send_rate":       limit(&q.SendRate, rate),
		"pull_rate":       limit(&q.PullRate, rate),
		"max_connections": limit(&q.MaxConnections, count(1)),
		"max_topics":      limit(&q.MaxTopics, count(0)),
	}
}

// limit reads an amount, or "unlimited".
func limit(dst *Limit, amount func(*int64) setter) setter {
	return func(value any) error {
		*dst = Limit{Amount: Unlimited, Given: true}
		if s, _ := value.(string); strings.EqualFold(strings.TrimSpace(s), "unlimited") {
			return nil
		}
		return amount(&dst.Amount)(value)
	}
}

func (a *ACL) readDefaultQuota(value any) error { return a.Quotas.Default.keys().read("", value) }

// onlyQuota reports whether a user's table says nothing else, and so is about a stored user.
func onlyQuota(table map[string]any) bool {
	known := new(Quota).keys()
	for key := range table {
		if known[strings.ToLower(key)] == nil {
			return false
		}
	}
	return len(table) > 0
}
