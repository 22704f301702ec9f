//go:build !linux

package main

import "errors"

var errNeedsLinux = errors.New("this needs Linux")

func processorNanos(int) (int64, error) { return 0, errNeedsLinux }

func forget(string) error { return errNeedsLinux }
