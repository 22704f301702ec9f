package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
)

// conclude has each node lead, and judges the whole history by what that node holds. The first
// leads once more at the end, so that each has been seen to hold all that another one did.
func (s *replicated) conclude() (v verdict) {
	var journal []decision.Decision
	for _, n := range append(slices.Clone(s.Nodes), s.Nodes[0]) {
		if v = s.judgeAt(n); len(v.violations) > 0 {
			s.t.Errorf("with %s as the leader:", n.Name)
			break
		}
		if err := continues(s.decisions, journal); err != nil {
			v.fail("the journal of %s: %v", n.Name, err)
			break
		}
		journal = s.decisions
	}
	s.onLeader("look at the registers", s.lookAtRegisters)
	for _, g := range s.registers {
		if err := g.check(); err != nil {
			v.fail("%v", err)
		}
		s.tally.addCalls(g.calls)
	}
	s.report(v)
	s.checkArchive(slices.Collect(maps.Values(s.dirs))...)
	s.tally.acked += v.acked
	for _, n := range s.Nodes {
		s.must(n.Stop())
		s.focus(n)
		s.command(0, "verify")
	}
	for n := range s.dirs {
		s.wantNoDamage(n)
	}
	return v
}

// judgeAt begins again if there was an election meanwhile, as n may then have passed on another node's answers.
func (s *replicated) judgeAt(n *harness.Node) (v verdict) {
	s.focus(n)
	s.persist("read all from "+n.Name, func() error {
		s.must(s.Lead(n))
		before, err := n.View()
		if s.run++; err != nil {
			return err
		}
		if v = s.judge(); len(v.violations) > 0 {
			return nil
		}
		if err := s.visit(s.findByID); err != nil {
			return err
		}
		if after, err := n.View(); err != nil || after.Term != before.Term || after.Leader != n.Name {
			return errors.Join(err, fmt.Errorf("its view went from %+v to %+v", before, after))
		}
		return nil
	})
	return v
}

// findByID wants the id that each plain message was acknowledged with to name a node, and to give that message until it expires.
func (s *replicated) findByID(ctx context.Context, conn *client.Conn) error {
	nodes := slices.Collect(maps.Keys(s.dirs))
	for n, sent := range s.sends {
		if sent.acked == nil || n.kind() != plain || s.inDoubt(*sent.acked) || time.Since(sent.began) > s.retention {
			continue
		}
		host, handle, err := message.ParseOffsetID(sent.offsetID)
		if err != nil || !slices.ContainsFunc(nodes, func(node *harness.Node) bool { return node.Address == host.String() }) {
			return fmt.Errorf("the id %q of message %d names no node", sent.offsetID, n)
		}
		var m message.Stored
		response, err := conn.Do(ctx, remoting.ViewMessage, nil, remoting.Int("offset", handle))
		if err == nil {
			_, _, err = remoting.ReadRecord(response.Body, &m)
		}
		if got, intact := identify(m.Body); (got != n || !intact || m.Offset != sent.offset) && time.Since(sent.began) < s.retention {
			return errors.Join(err, fmt.Errorf("the id %s of message %d at %d gives %d at %d", sent.offsetID, n, sent.offset, got, m.Offset))
		}
	}
	return nil
}

// continues wants a journal to hold all of an earlier one, and besides only newer decisions. Both have the newest first.
func continues(later, earlier []decision.Decision) error {
	added := len(later) - len(earlier)
	if added < 0 {
		return fmt.Errorf("it has %d decisions, where another had %d", len(later), len(earlier))
	}
	for i, d := range slices.Backward(earlier) {
		if !reflect.DeepEqual(d, later[added+i]) {
			return fmt.Errorf("it has %+v, where another had %+v", later[added+i], d)
		}
	}
	return nil
}

func TestCheckerFindsJournalsThatDiffer(t *testing.T) {
	journal := func(ids string) (decisions []decision.Decision) {
		for _, id := range ids {
			decisions = append(decisions, decision.Decision{ID: string(id)})
		}
		return decisions
	}
	for later, sound := range map[string]bool{"cba": true, "dcba": true, "ba": false, "dba": false, "cxba": false, "cab": false, "dcb": false} {
		if err := continues(journal(later), journal("cba")); (err == nil) != sound {
			t.Errorf("%s after cba: got %v", later, err)
		}
	}
}
