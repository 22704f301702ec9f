//go:build long

package model

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// guards lists the rules that protect a position, each with the edit that takes it out.
var guards = []struct{ name, file, old, new string }{
	{"the anchor", "start.go", "f.Anchor = min(a.Ends[id], f.Max)", "f.Anchor = f.Max"},
	{"a newer queue is read from its beginning", "start.go", "f.Anchor = min(a.Ends[id], f.Max)\n\t}", "f.Anchor = min(a.Ends[id], f.Max)\n\t} else {\n\t\tf.Newer, f.Anchor = false, f.Max\n\t}"},
	{"a start is decided once", "start.go", "if q.decided() {\n\t\t\tcontinue", "if false {\n\t\t\tcontinue"},
	{"a start is stored before a query is answered", "query.go", "stored := q.needs <= g.out.stored", "stored := true"},
	{"a start is stored before a pull is answered", "pull.go", "if q.needs > g.out.stored {", "if false {"},
	{"a placeholder is no offset", "query.go", "h.asked, h.lost, h.from, h.next = true, true, 0, 0", "h.asked, h.from, h.next = true, 0, 0"},
	{"a placeholder is remembered across connections", "query.go", "q.undecided.held = true", ""},
	{"a failed start call decides nothing", "start.go", "restAt: now.Add(retryDelay)}\n\t\treturn", "restAt: now.Add(retryDelay)}"},
	{"a failed recover call decides nothing", "recover.go", "ok := failure == nil && current", "ok := current"},
	{"a failed merge call decides nothing", "merge.go", "if failure == nil {", "if true {"},
	{"a failed merge call is made again", "merge.go", "m.stale, m.restAt = true,", "m.stale, m.restAt = false,"},
	{"a pull outside the queue is corrected", "pull.go", "if from < lo || from > hi {", "if false {"},
	{"a backward commit is judged", "commit.go", "\t\tg.judge(h, offset)", "\t\tg.keep(h, min(offset, hi), &decision.Decision{To: new(offset)})\n\t\tg.save(q)"},
	{"a jump is recorded", "commit.go", "gap := h.gap(offset)\n", "gap := decision.Range{}\n"},
	{"expiry is recorded", "expire.go", ", Skipped: &decision.Range{From: from, To: lo}", ""},
	{"a reset records what it skips", "reset.go", "if from < t.Offset {", "if false {"},
	{"a reset fences open connections", "fence.go", "\t\tg.lose(h)\n", "\t\t_ = h\n"},
	{"a fence holds against new connections", "holder.go", "lost: q.fence != nil || ", "lost: "},
	{"a fence is stored", "records.go", "Fence: q.fence, ", ""},
	{"a lost connection's commits do not count", "commit.go", "\tcase h.lost:\n", "\tcase false:\n"},
	{"each team has its own member list", "members.go", "return c.team.list()", "var ids []string\n\t\tfor _, t := range g.teams {\n\t\t\tids = append(ids, t.list()...)\n\t\t}\n\t\treturn ids"},
	{"a commit moves only its own lanes", "commit.go", "moved := false\n\tfor _, l := range r.lanes {", "moved := false\n\tfor _, l := range q.topic.lanes {"},
	{"a new lane starts where all the rest stands", "lanes.go", "at, served = q.offsets[rest.index], q.served[rest.index]", ""},
	{"a covered team stands by", "pull.go", "if h.reading.standby {", "if false {"},
	{"a shared lane waits for its slowest team", "commit.go", "to = min(to, q.cursors[reader.team])", "_ = reader"},
	{"a member that gains a lane goes back for it", "holder.go", "&& h.missed(old) {", "&& false {"},
	{"a commit is capped at what was served", "commit.go", "if !g.varied || h.conn.seeks()", "if true || h.conn.seeks()"},
	{"what was served is stored where members differ", "records.go", "r.Served = q.served", ""},
	{"a pull beyond what was served is sent back", "pull.go", "&& h.ahead(p.Offset) {", "&& false {"},
	{"a held pull ends with its filter", "pull.go", " || p.outdated(c) {", " {"},
	{"a connection with no heartbeat gets no messages", "members.go", "return g.varied && c.wants == nil && !c.left", "return false"},
	{"a retry goes to a team that wants it", "selector.go", "return !taken", "return true || taken"},
	{"a retry goes back to the team that failed it", "selector.go", "; theirs {", "; theirs && false {"},
	{"a refused member reads nothing", "merge.go", " && len(g.ids) == g.members }", " }"},
}

// TestEachGuardIsNeeded builds the model with one guard out at a time, and requires a broken promise.
func TestEachGuardIsNeeded(t *testing.T) {
	broken := regexp.MustCompile(`-seed (\d+): .*`)
	for _, g := range guards {
		t.Run(g.name, func(t *testing.T) {
			path := must(filepath.Abs(filepath.Join("..", g.file)))
			source := string(must(os.ReadFile(path)))
			if n := strings.Count(source, g.old); n != 1 {
				t.Fatalf("%s has %q %d times, so the table must follow the code", g.file, g.old, n)
			}
			mutant, overlay := filepath.Join(t.TempDir(), g.file), filepath.Join(t.TempDir(), "overlay.json")
			for name, content := range map[string][]byte{
				mutant:  []byte(strings.Replace(source, g.old, g.new, 1)),
				overlay: must(json.Marshal(map[string]any{"Replace": map[string]string{path: mutant}})),
			} {
				if err := os.WriteFile(name, content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			out, _ := exec.CommandContext(t.Context(),
				"go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-run", "^TestPromises$", ".", "-seeds", "3000").CombinedOutput()
			found := broken.FindSubmatch(out)
			if found == nil {
				t.Fatalf("no promise was broken:\n%s", out)
			}
			t.Logf("%.200s", found[0])
			if _, v := run(must(strconv.ParseUint(string(found[1]), 10, 64)), nil, nil); v != nil {
				t.Errorf("that seed fails with the guard in, too: %s", v.breach)
			}
		})
	}
}
