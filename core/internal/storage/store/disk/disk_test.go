package disk

import (
	"errors"
	"syscall"
	"testing"
)

func TestALockEndsThoughItsDescriptorHasBeenCopied(t *testing.T) {
	dir := t.TempDir()
	first, err := Lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	copied, err := syscall.Dup(int(first.Fd())) // as a fork does, until its exec
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(copied)
	if _, err := Lock(dir); !errors.Is(err, ErrLocked) {
		t.Fatalf("a second lock gives %v", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	second, err := Lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	second.Close()
}
