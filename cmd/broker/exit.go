package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// Exit statuses beside 0, and 1 for any other failure.
const (
	exitInvalid   = 2
	exitNotFound  = 3
	exitConflict  = 4
	exitNoBroker  = 5
	exitWarning   = 6 // from doctor
	exitCritical  = 7
	exitForbidden = 8
)

// statusError is a failure with an exit status of its own.
type statusError struct {
	status int
	error
}

func (e statusError) Unwrap() error { return e.error }

func exitStatus(err error) int {
	if e, ok := errors.AsType[statusError](err); ok {
		return e.status
	}
	return 1
}

func invalid(format string, args ...any) error {
	return statusError{exitInvalid, fmt.Errorf(format, args...)}
}

// markMisuse gives exitInvalid to a wrong flag or argument of cmd, and of every command under it.
func markMisuse(cmd *cobra.Command) {
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return statusError{exitInvalid, err} })
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return statusError{exitInvalid, err}
			}
			return nil
		}
	}
	for _, sub := range cmd.Commands() {
		markMisuse(sub)
	}
}
