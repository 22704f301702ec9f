package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func (s *Store) wholeSnapshot(w io.Writer) error {
	return s.Snapshot(w, func() (int64, error) { return s.Applied(), nil })
}

func TestMendingKeepsWhatIsShownAndWhatIsHeld(t *testing.T) {
	leader := leadAlone(t, Options{})
	q := leader.s.Queue("t", 0)
	must(t, leader.s.RaiseLevel(Level3))
	send(t, q, []byte("the message that is to be damaged"))
	o := Options{Dir: t.TempDir(), Replica: true}
	s := open(t, o)
	follow(t, s, leader.log...)
	must(t, s.Close())
	overwrite(t, filepath.Join(o.Dir, logDir, "*", "*.vlog"), "to be damaged", 0, []byte("T"))
	s = open(t, o)
	if _, err := drain(s.Queue("t", 0)); !errors.Is(err, ErrDamaged) || !s.IsDamaged() || !MetDamage(o.Dir) {
		t.Fatalf("a read gave %v, and the store says %v", err, s.IsDamaged())
	}

	var snapshot bytes.Buffer
	must(t, leader.s.wholeSnapshot(&snapshot))
	must(t, Receive(t.Context(), o, &snapshot, func(_, _ int64) {}))
	goOn := func() {
		send(t, q, []byte("later"))
		follow(t, s, leader.log[len(leader.log)-1])
	}
	goOn()
	mending, err := s.Mend()
	must(t, err)
	defer mending.Close()
	must(t, mending.CatchUp(t.Context()))
	goOn()
	held := leader.lose(t, 3, []byte("acknowledged, but not known to be agreed"))
	for _, e := range held {
		must(t, s.Hold(e.commit, e.term, e.index))
	}
	must(t, errors.Join(s.MarkMayHaveLost(), mending.Finish(t.Context())))
	s, err = s.Install([]byte("votes"))
	must(t, err)
	defer s.Close()

	sameMessages(t, leader.s, s)
	holds(t, s, held)
	if s.IsDamaged() || !s.Recovery().MayHaveLost {
		t.Errorf("it is damaged: %v; and may have lost: %v", s.IsDamaged(), s.Recovery().MayHaveLost)
	}
}

func TestOnlyDamageToItsOwnFilesMarksAReplica(t *testing.T) {
	archived := func(t *testing.T) (k *keeping, reopen func()) {
		k = newKeeping(t)
		k.add("audit", 20, 100, nil)
		k.keep(nil)
		return k, func() { k.Store = open(t, Options{Dir: k.opts.Dir, Replica: true, Now: k.clock.now, Bucket: k.bucket}) }
	}
	reads := func(k *keeping, marks bool) {
		if _, err := drain(k.Queue("audit", 0)); !errors.Is(err, ErrDamaged) || k.IsDamaged() != marks {
			k.t.Errorf("a read gave %v, and the store says %v", err, k.IsDamaged())
		}
	}
	t.Run("an object", func(t *testing.T) {
		k, reopen := archived(t)
		must(t, k.upload())
		k.keep(nil)
		must(t, k.Close())
		for _, content := range k.bucket.objects {
			content[bytes.Index(content, []byte(marker("audit", 7)))] ^= 4
		}
		reopen()
		reads(k, false)
	})
	t.Run("a local file", func(t *testing.T) {
		k, reopen := archived(t)
		must(t, k.Close())
		overwrite(t, filepath.Join(k.opts.Dir, archiveDir, "*"), marker("audit", 7), 0, []byte("x"))
		reopen()
		reads(k, true)
	})
	t.Run("a file that has vanished", func(t *testing.T) {
		k, reopen := archived(t)
		must(t, errors.Join(k.wholeSnapshot(io.Discard), k.Close(), os.RemoveAll(filepath.Join(k.opts.Dir, archiveDir))))
		reopen()
		if err := k.wholeSnapshot(io.Discard); !errors.Is(err, ErrDamaged) || !k.IsDamaged() {
			t.Errorf("a snapshot without its messages gave %v", err)
		}
	})
}
