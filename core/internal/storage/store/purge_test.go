package store

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/eventually"
)

// replaceAndPurge leaves former values in the log and in the checkpoint's files.
func replaceAndPurge(k *keeping) {
	k.add("orders", 50, 500, nil)
	write(k.t, k.Store, Entry{Changes: []Change{
		{Key: "user/changed", Value: []byte("<former>")}, {Key: "user/deleted", Value: []byte("<former>")},
		{Key: "user/kept", Value: []byte("<kept>")}, {Key: "other", Value: []byte("<not purged>")},
	}})
	must(k.t, k.checkpoint())
	write(k.t, k.Store, Entry{Changes: []Change{{Key: "user/deleted"}, {Key: "other"}}})
	k.add("orders", 50, 500, nil)
	write(k.t, k.Store, Entry{Changes: []Change{{Key: "user/changed", Value: []byte("<present>")}}, Purge: "user/"})
}

func hasPresentValues(k *keeping) {
	for key, want := range map[string]string{"user/changed": "<present>", "user/kept": "<kept>", "user/deleted": ""} {
		if got, _ := k.Get(key); string(got) != want {
			k.t.Errorf("%s is %q, and should be %q", key, got, want)
		}
	}
	k.check(rand.New(rand.NewPCG(1, 1)))
}

func TestPurgedValuesLeaveTheDisk(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		k := newKeeping(t)
		if stopped { // before the checkpoint could be rewritten
			k.stop()
		}
		if replaceAndPurge(k); stopped {
			if !k.Purging() || !k.has("<former>") {
				t.Fatal("they have gone already, so this test shows nothing")
			}
			must(t, k.Close())
			k.openAt(k.opts.Dir)
		}
		k.keep(func(p *Plan) { p.MoveBefore = time.Time{} })
		eventually.True(t, "the purge ends", func() bool { return !k.Purging() })
		if k.has("<former>") {
			t.Errorf("stopped: %t; a former value is left", stopped)
		}
		hasPresentValues(k)

		must(t, k.Close())
		if k.openAt(k.opts.Dir); k.Purging() {
			t.Error("a restart begins the purge again")
		}
	}
}

func TestPurgedValuesAreInNoLaterBackup(t *testing.T) {
	k := newKeeping(t)
	replaceAndPurge(k)
	backup := k.restoreBackup()
	if bytes.Contains(backup, []byte("<former>")) || !bytes.Contains(backup, []byte("<not purged>")) {
		t.Error("the backup has a former value, or lacks one that was not purged")
	}
	hasPresentValues(k)

	// Its log still adds up to the same state.
	must(t, k.Close())
	verifies(t, k.opts.Dir)
	must(t, os.RemoveAll(filepath.Join(k.opts.Dir, stateDir)))
	k.openAt(k.opts.Dir)
	hasPresentValues(k)
}
