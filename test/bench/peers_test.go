//go:build long

package main

import "testing"

func TestEveryRowIsMeasuredOnNATSAndKafka(t *testing.T) {
	s, err := parseFlags([]string{"-peers=nats,kafka", "-rounds=1", "-duration=100ms", "-warm-up=1s", "-rest=0", "-backlog=5000", "-heap=512m"})
	if err != nil {
		t.Fatal(err)
	}
	r := &runner{settings: s, dir: t.TempDir(), samples: samples{}}
	if err := r.runAll(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, peer := range s.peers {
		for _, mode := range s.modes {
			for _, w := range works {
				if got := r.samples[key{peer, mode, rawClient, w.name}]; len(got) != 1 || !(got[0] > 0) {
					t.Errorf("%s, %s, %s: %v", peer, mode, w.name, got)
				}
			}
		}
	}
}
