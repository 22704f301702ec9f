package maxoffset

import (
	"fmt"

	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Recover judges a bad pull or commit. Only a pull consumer can seek, so from
// any other client an odd offset is a mistake, and the stored offset stands.
func Recover(f pluginapi.RecoverFacts) pluginapi.Recovery {
	if f.Request == pluginapi.CommitRequest {
		return judgeCommit(f)
	}
	maySeek := f.Client.Kind == pluginapi.PullConsumer
	var what string
	switch {
	case f.Offset < 0:
		return toStored(f, fmt.Sprintf("the client pulled at %d, which means that it lost its position", f.Offset))
	case f.Offset < f.Min:
		what = fmt.Sprintf("the client pulled at %d, but messages before %d have expired", f.Offset, f.Min)
		if maySeek {
			return warnIfExpired(f, pluginapi.Resume(f.Min, what+"; a pull consumer may seek, so it goes on from the oldest message kept"))
		}
	case f.Offset > f.Max:
		what = fmt.Sprintf("the client pulled at %d, but the queue ends at %d", f.Offset, f.Max)
		if maySeek {
			r := pluginapi.Resume(f.Max, what+"; a pull consumer may seek, so it goes on from the end")
			if f.Stored < f.Max {
				return r.Warn(fmt.Sprintf("this passes over offsets %d to %d, which the group has not committed", f.Stored, f.Max-1))
			}
			return r
		}
	default:
		return pluginapi.Resume(f.Offset, "the pull is within the queue")
	}
	return toStored(f, what)
}

func toStored(f pluginapi.RecoverFacts, what string) pluginapi.Recovery {
	switch {
	case f.Stored < f.Min:
		return warnIfExpired(f, pluginapi.Resume(f.Min, what+"; the group's stored offset has expired, so it goes on from the oldest message kept"))
	case f.Stored > f.Max:
		return pluginapi.Resume(f.Max, what+"; the group's stored offset is past the end of the queue, so it goes on from the end")
	}
	return pluginapi.Resume(f.Stored, what+"; it goes on from the group's stored offset")
}

func warnIfExpired(f pluginapi.RecoverFacts, r pluginapi.Recovery) pluginapi.Recovery {
	if f.Stored < f.Min {
		return r.Warn(expired(f.Stored, f.Min))
	}
	return r
}

func judgeCommit(f pluginapi.RecoverFacts) pluginapi.Recovery {
	ignore := func(why string) pluginapi.Recovery {
		return pluginapi.Ignore(fmt.Sprintf("the client committed %d, %s; the stored offset stays at %d", f.Offset, why, f.Stored))
	}
	switch {
	case f.Offset < 0:
		return ignore("which is not an offset")
	case f.Offset > f.Max:
		return ignore(fmt.Sprintf("but the queue ends at %d, so it cannot have read that far", f.Max))
	case f.Offset < f.Min:
		return ignore(fmt.Sprintf("but messages before %d have expired", f.Min))
	case f.Offset >= f.Stored:
		return pluginapi.Keep("the commit is forward, and within the queue")
	case !f.Holds:
		return ignore("a step back on a queue that it does not hold, so the commit is stale")
	case f.Client.Kind != pluginapi.PullConsumer:
		return ignore("a step back, and only a pull consumer can seek")
	}
	return pluginapi.Keep(fmt.Sprintf("a pull consumer that holds the queue went back from %d to %d, which is a seek", f.Stored, f.Offset)).
		Warn(fmt.Sprintf("offsets %d to %d will be read again", f.Offset, f.Stored-1))
}
