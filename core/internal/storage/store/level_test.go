package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
)

func isNewer(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, ErrNewerFormat) || errors.Is(err, ErrDamaged) {
		t.Errorf("%s gave %v", what, err)
	}
}

func TestASingleBrokerRaisesItsLevelAtTheStart(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Options{Dir: dir, NewestLevel: Level1})
	send(t, s.Queue("t", 0), []byte("old"))
	must(t, s.Close())
	verifies(t, dir)
	must(t, open(t, Options{Dir: dir, NewestLevel: Level1}).Close()) // looking at it has raised nothing

	must(t, open(t, Options{Dir: dir}).Close())
	_, err := Open(Options{Dir: dir, NewestLevel: Level1})
	isNewer(t, "an earlier build", err)
}

func TestALevelThatIsTooNewIsNeverCalledDamage(t *testing.T) {
	leader := leadAlone(t, Options{Dir: t.TempDir(), NewestLevel: format.NewestLevel + 1})
	send(t, leader.s.Queue("t", 0), []byte("readable"))
	must(t, leader.s.RaiseLevel(format.NewestLevel+1))

	o := Options{Dir: t.TempDir(), Replica: true}
	follower := open(t, o)
	follow(t, follower, leader.log[0])
	raise := leader.log[1]
	must(t, follower.Hold(raise.commit, raise.term, raise.index))
	isNewer(t, "following", follower.Release(raise.index))
	isNewer(t, "the next commit", follower.Hold([]byte("of a kind to come"), raise.term, raise.index+1))
	isNewer(t, "closing", follower.Close())

	quiet := func(_, _ int64) {}
	_, err := Open(o)
	isNewer(t, "a start", err)
	_, err = Verify(t.Context(), o, quiet)
	isNewer(t, "verify", err)
	_, err = Repair(t.Context(), o, quiet)
	isNewer(t, "repair", err)

	var backup bytes.Buffer
	must(t, leader.s.Backup(&backup))
	_, err = Restore(t.Context(), Options{Dir: t.TempDir()}, &backup, quiet)
	isNewer(t, "a restore", err)

	o.NewestLevel = format.NewestLevel + 1
	upgraded := open(t, o)
	sameMessages(t, leader.s, upgraded)
}

func TestABackupKeepsItsLevel(t *testing.T) {
	leader := leadAlone(t, Options{Dir: t.TempDir()})
	send(t, leader.s.Queue("t", 0), []byte("m"))
	for level := Level1; level <= format.NewestLevel; level++ {
		must(t, leader.s.RaiseLevel(level))
		var backup bytes.Buffer
		must(t, leader.s.Backup(&backup))
		if !bytes.HasPrefix(backup.Bytes(), fmt.Appendf(nil, "tidemark backup format %d\n", level)) {
			t.Errorf("at level %d, a backup begins with %.30q", level, backup.Bytes())
		}
		dir := t.TempDir()
		_, err := Restore(t.Context(), Options{Dir: dir}, &backup, func(_, _ int64) {})
		must(t, err)
		if got, err := readLevel(dir, level); got != level || err != nil {
			t.Errorf("a backup of level %d was restored as %d: %v", level, got, err)
		}
	}
}

func TestABackupFailsIfTheLevelRisesUnderIt(t *testing.T) {
	s := leadAlone(t, Options{Dir: t.TempDir()}).s
	err := s.Snapshot(io.Discard, func() (int64, error) {
		must(t, s.RaiseLevel(Level2))
		return s.Applied(), nil
	})
	if err == nil {
		t.Error("it is labelled with a level below that of its content")
	}
}

func TestTheSecondLevelsRecordsWaitForIt(t *testing.T) {
	clock := newClock()
	s := leadAlone(t, Options{Dir: t.TempDir(), Now: clock.now}).s
	parkAfterASetback := func(stored bool) {
		t.Helper()
		send(t, s.Queue("t", 0), []byte("m"))
		clock.move(-24 * time.Hour)
		write(t, s, Entry{Messages: []Message{{Park: "timer/", Payload: []byte("parked")}}})
		for _, key := range []string{reserveKey, setbacksKey} {
			if _, err := s.state.Get(key); (err == nil) != stored {
				t.Errorf("at level %d, reading %q gave %v", s.Level(), key, err)
			}
		}
	}
	parkAfterASetback(false)
	must(t, s.RaiseLevel(Level2))
	parkAfterASetback(true)
}
