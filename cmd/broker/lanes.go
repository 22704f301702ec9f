package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidemarkmq/tidemark/internal/brief"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

// laneDetails says what a decision did to single tags and filters.
func laneDetails(d *decision.Decision) (lines []string) {
	var skips, starts []string
	for _, lane := range slices.Sorted(maps.Keys(d.SkippedLanes)) {
		skips = append(skips, fmt.Sprintf("%s from %d to %d", lane, d.SkippedLanes[lane].From, d.SkippedLanes[lane].To-1))
	}
	for _, queue := range slices.Sorted(maps.Keys(d.Starts)) {
		starts = append(starts, fmt.Sprintf("%d on queue %d", d.Starts[queue], queue))
	}
	if skips != nil && d.Queue != nil {
		lines = append(lines, fmt.Sprintf("skipped on queue %d: %s", *d.Queue, brief.List(skips, ", ", 8)))
	}
	if starts != nil {
		lines = append(lines, "starts at: "+brief.List(starts, ", ", 8))
	}
	return lines
}
