// Package faults runs the broker under load, does it harm, and checks the whole
// history of what its clients were told. docs/durability.md has the commands
// for one process, and docs/replication.md those for three.
//
// The tests under the tag long take minutes, and some need root and loop devices.
// The seed fixes the load and the faults, but not how they interleave.
package faults
