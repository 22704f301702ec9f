//go:build long

package faults

import (
	"flag"
	"testing"
)

var kills = flag.Int("kills", 1000, "how often TestManyKills kills the broker")

func TestManyKills(t *testing.T) { testKills(t, *kills) }
