package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/pattern"
)

// selectionFlags pick decisions.
type selectionFlags struct{ group, topic, kind, since string }

func (f *selectionFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.group, "group", "", "only this `GROUP`, or those that match a pattern such as 'shop-*'")
	cmd.Flags().StringVar(&f.topic, "topic", "", "only this `TOPIC`, or those that match a pattern")
	cmd.Flags().StringVar(&f.kind, "kind", "", "only this `KIND`: start, correct, commit, merge, reset, expire, repair, admit, mode or retain")
	cmd.Flags().StringVar(&f.since, "since", "", "only from this `TIME` on, such as 2h")
}

// checkNames explains an empty selection, if that is due to a name that the broker does not know.
func (f *selectionFlags) checkNames(o *operator) (err error) {
	if f.group != "" && !pattern.Is(f.group) {
		_, err = adminapi.Get[adminapi.Group](o.cmd.Context(), o.api, adminapi.Path("groups", f.group))
	}
	if f.topic != "" && !pattern.Is(f.topic) && err == nil {
		_, err = adminapi.Get[adminapi.Topic](o.cmd.Context(), o.api, adminapi.Path("topics", f.topic))
	}
	return err
}

type traceFlags struct {
	selectionFlags
	follow bool
	limit  int
}

func newTrace() *cobra.Command {
	var f traceFlags
	cmd := &cobra.Command{Use: "trace", Short: "Show the latest decisions, and follow new ones", Long: "Shows decisions, oldest first, and those of one operation together. With --json, each decision is one line."}
	f.add(cmd)
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", false, "go on to show decisions as they are made")
	cmd.Flags().IntVarP(&f.limit, "limit", "n", 50, "how many past operations to show; with --json, decisions")
	return operates(cmd, f.run)
}

const maxTraced = 100_000

func (f *traceFlags) run(o *operator, _ []string) error {
	if f.limit < 0 || f.limit > maxTraced {
		return invalid("--limit is from 0 to %d; the API pages through more", maxTraced)
	}
	ctx := o.cmd.Context()
	if !f.follow {
		shown, err := f.past(o)
		if err == nil && len(shown) == 0 {
			if err = f.checkNames(o); err == nil && !o.asJSON {
				fmt.Fprintln(o.cmd.OutOrStdout(), "No decisions.")
			}
		}
		return err
	}
	// The past is read once the stream is live, so nothing falls between the two.
	var shown map[string]bool
	var operation []decision.Decision
	route := adminapi.Route("/decisions/stream").With("group", f.group, "topic", f.topic, "kind", f.kind)
	err := adminapi.Stream(ctx, o.api, route, nil, func(e adminapi.TraceEvent) (err error) {
		switch {
		case shown == nil:
			if shown, err = f.past(o); err == nil && len(shown) == 0 {
				if unknown := f.checkNames(o); unknown != nil { // it may be about to start
					fmt.Fprintln(o.cmd.ErrOrStderr(), "waiting:", terminalText(unknown.Error()))
				}
			}
		case e.Missed > 0:
			fmt.Fprintf(o.cmd.ErrOrStderr(), "%s came too fast to show; the journal has them\n", counted(e.Missed, "decision"))
		case e.Decision != nil:
			if !shown[e.Decision.ID] {
				operation = append(operation, *e.Decision)
			}
			if !e.More {
				operation, err = nil, o.printOperation(operation)
			}
		}
		return err
	})
	switch {
	case ctx.Err() != nil:
		return nil
	case err == nil:
		return statusError{exitNoBroker, errors.New("the broker has stopped")}
	}
	return err
}

// past shows the latest decisions, and returns their ids.
func (f *traceFlags) past(o *operator) (map[string]bool, error) {
	since, err := localTime("--since", f.since)
	if err != nil {
		return nil, err
	}
	by, unit := "operation", func(d decision.Decision) string { return d.Operation }
	if o.asJSON {
		by, unit = "decision", func(d decision.Decision) string { return d.ID }
	}
	var page adminapi.Decisions
	units, ids := map[string][]decision.Decision{}, map[string]bool{}
	for more := true; more && len(units) < f.limit; more = page.Next != "" {
		page, err = adminapi.Get[adminapi.Decisions](o.cmd.Context(), o.api, adminapi.Route("/decisions").With(
			"group", f.group, "topic", f.topic, "kind", f.kind, "since", since.UTC().Format("2006-01-02T15:04:05.000Z07:00"),
			"by", by, "before", page.Next, "limit", strconv.Itoa(min(f.limit-len(units), 1000))))
		if err != nil {
			return nil, err
		}
		for _, d := range page.Decisions {
			units[unit(d)], ids[d.ID] = append(units[unit(d)], d), true
		}
	}
	if page.Next != "" {
		o.cmd.PrintErrln("There are older decisions than these; see --limit.")
	}
	if len(page.OtherBrokers) > 0 {
		o.cmd.PrintErrln(terminalText(uncovered(page.Coverage)))
	}
	for _, id := range slices.Sorted(maps.Keys(units)) {
		slices.Reverse(units[id])
		if err := o.printOperation(units[id]); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// printOperation shows as one the decisions that say the same about queues of a topic.
func (o *operator) printOperation(all []decision.Decision) error {
	for len(all) > 0 {
		run := []*decision.Decision{&all[0]}
		for i := 1; !o.asJSON && i < len(all) && all[0].Queue != nil && all[i].Queue != nil && all[i].Topic == all[0].Topic && all[i].Group == all[0].Group; i++ {
			run = append(run, &all[i])
		}
		for _, same := range alike(run) {
			if err := o.printDecision(same...); err != nil {
				return err
			}
		}
		all = all[len(run):]
	}
	return nil
}

// printDecision shows one decision or, for a person, several that are alike.
func (o *operator) printDecision(same ...*decision.Decision) error {
	d := same[0]
	return o.print(d, func(p *page) {
		subject := d.Group
		if d.Group == "" {
			subject = "limits"
		}
		if d.Topic != "" {
			subject += " on " + d.Topic
		}
		p.line("%s  %s  %s, %s, by %s", clock(d.Time), d.ID, subject, outcome(same), d.Policy)
		quote(p, "    ", same...)
	})
}
