package refusals

import (
	"strconv"
	"strings"
	"testing"
)

func TestARefusalIsCountedUntilItIsOver(t *testing.T) {
	var l Log
	r := Refusal{Conn: 1, Request: "pull", Group: "g", Topic: strings.Repeat("t", 9000)}
	if !l.Add(r) || l.Add(r) || !l.Add(Refusal{Conn: 1, Request: "lock"}) {
		t.Error("only the first of a kind is news")
	}
	if got := l.List()[0]; got.Count != 2 || len(got.Topic) != 255 || got.First.IsZero() || got.Last.Before(got.First) {
		t.Errorf("got %+v", got)
	}
	if !l.Drop(1, func(r Refusal) bool { return r.Request == "pull" }) || l.List()[0].Request != "lock" {
		t.Errorf("got %+v", l.List())
	}
}

// Limit: Refusals that are remembered for `explain` and `doctor`
func TestTheLogIsBounded(t *testing.T) {
	var l Log
	for conn := range uint64(MaxInAll/MaxPerConn + 2) {
		for i := range MaxPerConn + 1 {
			l.Add(Refusal{Conn: conn, Topic: strconv.Itoa(i)})
		}
	}
	if all := l.List(); len(all) != MaxInAll || all[MaxPerConn].Conn != 1 {
		t.Errorf("it holds %d", len(all))
	}
	l.Drop(0, func(Refusal) bool { return true })
	if l.Add(Refusal{}); len(l.List()) != MaxInAll-MaxPerConn+1 {
		t.Error("a closed connection's room was not given back")
	}
}
