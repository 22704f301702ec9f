package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/core/internal/deciding/journal"
	"github.com/tidemarkmq/tidemark/core/internal/operator/resolve"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/when"
)

const (
	maxBody = 64 << 10
	// clientTimeout is how long a client may take to send a body, or to take one answer.
	clientTimeout = 30 * time.Second
)

// call is one request. Its readers of parameters keep the first fault in bad.
type call struct {
	*http.Request
	w         http.ResponseWriter
	token     access.Token
	bad       error
	streaming bool
}

func (a *API) handle(allowed rule, serve func(*call) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		c := &call{Request: r, w: w, token: access.TokenOf(r.Context())}
		err := cmp.Or(allowed.permit(c), c.checkQuery())
		if err == nil {
			err = serve(c)
		}
		if err != nil && !c.streaming {
			refusal := Classify(resolve.Suggest(err, c.scope()))
			if refusal.Status == http.StatusInternalServerError {
				a.Logger.Error("an admin request failed", "route", r.Pattern, "error", err)
			}
			refuse(w, refusal)
		}
	})
}

// Classify gives the refusal that the API makes of an error.
func Classify(err error) *adminapi.Error {
	if refusal, ok := errors.AsType[*adminapi.Error](err); ok {
		return refusal
	}
	for status, causes := range map[int][]error{
		http.StatusBadRequest:         {journal.ErrInvalid, message.ErrBadName, topics.ErrInvalid},
		http.StatusNotFound:           {journal.ErrNotFound, topics.ErrNotFound, groups.ErrNoQueue, groups.ErrNoLane},
		http.StatusConflict:           {groups.ErrWanted, groups.ErrOutOfRange, groups.ErrLimit, topics.ErrNoPermission, topics.ErrTooMany},
		http.StatusServiceUnavailable: {journal.ErrBusy, store.ErrBusy, store.ErrClosed, store.ErrDiskFull, store.ErrNotLeader, store.ErrArchive},
	} {
		for _, cause := range causes {
			if errors.Is(err, cause) {
				return &adminapi.Error{Status: status, Message: err.Error()}
			}
		}
	}
	return &adminapi.Error{Status: http.StatusInternalServerError, Message: err.Error()}
}

func refuse(w http.ResponseWriter, refusal *adminapi.Error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Status)
	_ = json.NewEncoder(w).Encode(refusal) // it fails only if the client has gone
}

// reply answers with result, unless there is an error to return instead.
func (c *call) reply(result any, err error) error {
	if err != nil {
		return err
	}
	return c.write("application/json", result)
}

// stream sends one line of a long answer. After it, an error can no longer be told.
func (c *call) stream(event any) error {
	if access.Revoked(c.Context()) {
		return adminapi.Forbidden("the token has just been changed")
	}
	if err := c.write("application/x-ndjson", event); err != nil {
		return err
	}
	return http.NewResponseController(c.w).Flush()
}

func (c *call) write(contentType string, value any) error {
	value, err := confine(c.scope(), value)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	c.streaming = true
	c.w.Header().Set("Content-Type", contentType)
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(clientTimeout)) // every real connection has deadlines
	_, err = c.w.Write(append(encoded, '\n'))
	return err
}

// decode reads the body, which may be empty. It refuses an unknown field: a mistyped option must not be passed over.
func (c *call) decode(request any) error {
	control := http.NewResponseController(c.w)
	_ = control.SetReadDeadline(time.Now().Add(clientTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &adminapi.Error{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("a request's body is at most %d bytes", maxBody)}
	} else if err != nil {
		return adminapi.Invalid("read the request's body: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	in := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	in.DisallowUnknownFields()
	if err := in.Decode(request); err != nil && !errors.Is(err, io.EOF) {
		return adminapi.Invalid("the request's body: %.200v", err)
	}
	if _, err := in.Token(); !errors.Is(err, io.EOF) {
		return adminapi.Invalid("the request's body has more than one JSON value")
	}
	return nil
}

// actor names who asked: the address, which we saw, after the token's name, or else a name that is only claimed.
func (c *call) actor() string {
	name, _ := url.PathUnescape(c.Header.Get(adminapi.ActorHeader)) // a malformed one is no name
	name = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, name)
	return fmt.Sprintf("%.64s (%s)", cmp.Or(c.token.Name, strings.TrimSpace(name), "an operator"), hostName(c.RemoteAddr))
}

func (c *call) text(name string) string { return c.URL.Query().Get(name) }

// optional reads a parameter with parse, and gives nil if it is absent.
func optional[T any](c *call, name string, parse func(string) (T, error)) *T {
	text := strings.TrimSpace(c.text(name))
	if text == "" {
		return nil
	}
	value, err := parse(text)
	if err != nil && c.bad == nil {
		c.bad = adminapi.Invalid("%s: %v", name, err)
	}
	return &value
}

// param is optional with a default.
func param[T any](c *call, name string, parse func(string) (T, error), otherwise T) T {
	if value := optional(c, name, parse); value != nil {
		return *value
	}
	return otherwise
}

func number[T int | int64](text string) (T, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number", text)
	}
	return T(n), nil
}

func moment(text string) (time.Time, error) { return when.Parse(text, time.Now(), time.Local) }
