package adminapi

import (
	"errors"
	"fmt"
	"net/http"
)

// Error is the body of every response that is not a success.
type Error struct {
	Status  int    `json:"status"` // as in HTTP
	Message string `json:"error"`
	Plan    *Plan  `json:"plan,omitempty"` // a new preview, in place of one that can no longer be applied
	// Fields are those of the request that would put it right. Message names none, as each user of the API has its own words for them.
	Fields []string `json:"fields,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// About adds Fields to a refusal.
func About(err error, fields ...string) error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		refusal.Fields = fields
	}
	return err
}

// Invalid refuses a request that makes no sense.
func Invalid(format string, args ...any) error {
	return &Error{Status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...)}
}

// Forbidden refuses a request that its token's role or scope does not allow.
func Forbidden(format string, args ...any) error {
	return &Error{Status: http.StatusForbidden, Message: fmt.Sprintf(format, args...)}
}

// NotFound refuses a request that names something that does not exist.
func NotFound(format string, args ...any) error {
	return &Error{Status: http.StatusNotFound, Message: fmt.Sprintf(format, args...)}
}

// Conflict refuses a request that the broker's state does not allow.
func Conflict(format string, args ...any) error {
	return &Error{Status: http.StatusConflict, Message: fmt.Sprintf(format, args...)}
}
