package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/cli/bench"
	"github.com/tidemarkmq/tidemark/test/harness"
)

// runCatchUp has a follower catch up twice: after it was stopped, and after it was replaced by an empty one.
func (r *runner) runCatchUp(ctx context.Context) error {
	r.peers, r.clients = []string{tidemark}, nil
	if err := r.build(); err != nil {
		return err
	}
	set, err := harness.StartSet(harness.SetOptions{Options: harness.Options{Binary: r.binary, Dir: r.dir, TOML: alwaysTOML}})
	if err != nil {
		return err
	}
	defer set.Close()
	leader, err := set.Leader()
	if err != nil {
		return err
	}
	follower := set.Others(leader)[0]
	if err := follower.Stop(); err != nil {
		return err
	}
	b, err := bench.New(ctx, leader.NameServer, usual)
	if err != nil {
		return err
	}
	defer b.Close()
	r.say("filling")
	var end int64
	for ; end < int64(r.catchUp*1e9); end = nodeStatus(leader, leader).Position {
		if _, err := b.Fill(ctx, 50_000); err != nil {
			return err
		}
	}
	r.say("filled")

	if err := timeCatchUp(ctx, leader, follower, end, false); err != nil {
		return err
	}
	follower.Kill()
	if err := os.RemoveAll(filepath.Join(follower.Dir, "data")); err != nil {
		return err
	}
	if err := poll(ctx, func() (bool, error) { return !nodeStatus(leader, follower).Reachable, nil }); err != nil {
		return err
	}
	if err := leader.Post(adminapi.Prefix+"/replication/nodes/"+follower.Name+"/replace", adminapi.SeatRequest{}); err != nil {
		return err
	}
	return timeCatchUp(ctx, leader, follower, end, true)
}

// timeCatchUp starts a follower, and watches until it votes and has applied the log up to end.
func timeCatchUp(ctx context.Context, leader, follower *harness.Node, end int64, bySnapshot bool) error {
	if err := os.Remove(filepath.Join(follower.Dir, "broker.log")); err != nil { // which tells of the snapshot that it joined by
		return err
	}
	began, nodes := time.Now(), []*harness.Node{follower, leader}
	if err := follower.Launch(); err != nil {
		return err
	}
	memory := make([][]int64, len(nodes))
	if err := poll(ctx, func() (bool, error) {
		for i, n := range nodes {
			size, err := harness.AnonymousBytes(n.Pid())
			if err != nil {
				return false, fmt.Errorf("measuring %s: %w\n%s", n.Name, err, n.Log())
			}
			memory[i] = append(memory[i], size)
		}
		now := nodeStatus(leader, follower)
		return now.Votes() && now.Position >= end, nil
	}); err != nil {
		return err
	}
	elapsed := time.Since(began).Seconds()
	if strings.Contains(follower.Log(), "installed a snapshot") != bySnapshot {
		return errors.New("the follower did not catch up in the way that was to be measured:\n" + follower.Log())
	}
	how := map[bool]string{false: "from the log", true: "by snapshot"}[bySnapshot]
	fmt.Printf("%s GB %s: %s s. The most anonymous memory in each fifth of that time, in MB:\n", format(float64(end)/1e9), how, format(elapsed))
	for i, role := range []string{"follower", "leader"} {
		fmt.Printf("  %-8s", role)
		for part, all := 0, memory[i]; part < 5; part++ {
			fmt.Printf(" %6s", format(float64(slices.Max(all[(len(all)-1)*part/5:(len(all)-1)*(part+1)/5+1]))/1e6))
		}
		fmt.Println()
	}
	return nil
}

func poll(ctx context.Context, done func() (bool, error)) error {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// nodeStatus is what one node says of another, or nothing if it does not answer.
func nodeStatus(asked, about *harness.Node) adminapi.ReplicaNode {
	var status adminapi.Replication
	if body, err := asked.Get(adminapi.Prefix + "/replication"); err == nil && json.Unmarshal(body, &status) == nil {
		for _, n := range status.Nodes {
			if n.Name == about.Name {
				return n
			}
		}
	}
	return adminapi.ReplicaNode{}
}
