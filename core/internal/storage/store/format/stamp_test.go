package format

import (
	"bytes"
	"testing"
)

func FuzzParseCommit(f *testing.F) {
	c := Commit{Start: 77}
	for range 3 {
		c.Add(&Record{Kind: Put, Name: []byte("key"), Payload: make([]byte, BlockTarget/2)})
	}
	c.Finish()
	stamp := Stamp{Term: 3, Index: 9, Sync: true, Ahead: MaxAhead}
	c.SetStamp(stamp)
	if got, read, err := ParseCommit(c.Bytes); err != nil || read != stamp || got.Start != c.Start {
		f.Fatalf("a commit is read as %v at %d: %v", read, got.Start, err)
	}
	_, _, firstEnd, _ := StampOf(c.Bytes)
	for _, broken := range [][]byte{c.Bytes[:firstEnd-c.Start], c.Bytes[:len(c.Bytes)-1], append(bytes.Clone(c.Bytes), 0), nil} {
		if _, _, err := ParseCommit(broken); err == nil {
			f.Fatalf("%d of a commit's %d bytes are taken for one", len(broken), len(c.Bytes))
		}
		f.Add(broken)
	}
	f.Add(c.Bytes)
	f.Fuzz(func(t *testing.T, b []byte) {
		parsed, _, err := ParseCommit(b)
		if err != nil {
			return
		}
		again := Commit{Start: parsed.Start}
		for _, block := range parsed.Blocks() {
			if _, err := again.AddBlock(block); err != nil {
				t.Fatalf("recovery would refuse it: %v", err)
			}
		}
	})
}
