package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// Front is the admin port of a node of a replicated broker. It answers for the
// node itself, and has the leader's API answer for the broker.
type Front struct {
	// Own has only Replicas, Logger, Hosts, Console and Metrics.
	Own *API
	// Problem is why clients cannot be served through this node, or empty.
	Problem func() string
	Leads   func() bool
	// Dial connects to the leader, which sees client as the caller.
	Dial func(ctx context.Context, client netip.AddrPort) (net.Conn, error)

	mu         sync.Mutex
	leadership *leadership
}

// leadership is the API for one period in which this node leads.
type leadership struct {
	api      *API
	handler  http.Handler
	ctx      context.Context
	requests sync.WaitGroup
}

// Lead has api serve until stop is called, which waits for its requests.
func (f *Front) Lead(api *API) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	l := &leadership{api: api, handler: api.Handler(), ctx: ctx}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.leadership = l
	return func() {
		f.mu.Lock()
		f.leadership = nil
		f.mu.Unlock()
		cancel()
		l.requests.Wait()
	}
}

// Handler serves the admin port's requests or, if forwarded, those that followers pass on.
func (f *Front) Handler(forwarded bool) http.Handler {
	own, onward := f.Own.Handler(), f.Own.guard(f.proxy())
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path, ofAPI := strings.CutPrefix(r.URL.Path, adminapi.Prefix)
		ofReplicas := ofAPI && strings.HasPrefix(path, "/replication")
		switch {
		case r.URL.Path == "/healthz":
			f.health(w)
		case ofReplicas && (r.Method == http.MethodGet || forwarded || f.Leads()), ofAPI && path == "/openapi.yaml":
			own.ServeHTTP(w, r)
		case ofAPI && path == "/whoami" && (access.TokenOf(r.Context()).Name != "" || f.Problem() != ""):
			own.ServeHTTP(w, r)
		case !ofReplicas && f.serveAsLeader(w, r, ofAPI):
		case !ofAPI:
			own.ServeHTTP(w, r)
		case forwarded:
			unavailable(w, adminapi.LeaderChanging)
		default:
			onward.ServeHTTP(w, r)
		}
	})
	if forwarded {
		return sameToken(serve)
	}
	return serve
}

// A follower passes on a named token's request below tokenPrefix and the token's fingerprint. So the request fails,
// rather than gains rights, at a leader that has other tokens or none, or is of a release that knows no roles.
const tokenPrefix = "/api/as/"

var errOtherTokens = &adminapi.Error{
	Status: http.StatusForbidden, Message: "this node and the leader differ on this token; give every node the same release and the same tokens, and reload",
}

func sameToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch own := tokenPrefix + access.TokenOf(r.Context()).Fingerprint(); {
		case strings.HasPrefix(r.URL.Path, own):
			http.StripPrefix(own, next).ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, tokenPrefix):
			refuse(w, errOtherTokens)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (f *Front) health(w http.ResponseWriter) {
	if problem := f.Problem(); problem != "" {
		http.Error(w, problem, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// serveAsLeader serves r and reports true, if this node leads. With confirm, it first makes sure that a majority still follows.
func (f *Front) serveAsLeader(w http.ResponseWriter, r *http.Request, confirm bool) bool {
	f.mu.Lock()
	l := f.leadership
	if l != nil {
		l.requests.Add(1)
		defer l.requests.Done()
	}
	f.mu.Unlock()
	if l == nil {
		return false
	}
	if confirm {
		if err := l.api.Store.Barrier(); err != nil {
			unavailable(w, err.Error())
			return true
		}
	}
	// The next leadership waits for this one's requests, so a slow client may not hold it up.
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	deadlineSet := make(chan struct{})
	keep := context.AfterFunc(l.ctx, func() {
		defer close(deadlineSet)
		cancel()
		control, soon := http.NewResponseController(w), time.Now().Add(time.Second)
		_, _ = control.SetReadDeadline(soon), control.SetWriteDeadline(soon) // every real connection has deadlines
	})
	defer func() {
		if !keep() {
			<-deadlineSet
		}
	}()
	l.handler.ServeHTTP(w, r.WithContext(ctx))
	return true
}

func (f *Front) proxy() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if problem := f.Problem(); problem != "" {
			unavailable(w, problem)
			return
		}
		client, _ := netip.ParseAddrPort(r.RemoteAddr) // that of a TCP connection
		(&httputil.ReverseProxy{
			Rewrite: func(p *httputil.ProxyRequest) {
				// This node's guard has judged the name and the origin, which the leader could not.
				p.Out.URL.Scheme, p.Out.URL.Host, p.Out.Host = "http", "localhost", ""
				p.Out.Header.Del("Origin")
				if t := access.TokenOf(r.Context()); t.Name != "" {
					as := tokenPrefix + t.Fingerprint()
					p.Out.URL.Path, p.Out.URL.RawPath = as+r.URL.Path, as+r.URL.EscapedPath()
				}
			},
			Transport: &http.Transport{
				DisableKeepAlives: true, DisableCompression: true,
				DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return f.Dial(ctx, client) },
			},
			ModifyResponse: func(response *http.Response) error {
				if response.StatusCode == http.StatusUnauthorized { // though this node took the token
					return errOtherTokens
				}
				for name := range w.Header() { // the guard's, which it has set here already
					response.Header.Del(name)
				}
				return nil
			},
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
				if errors.Is(err, errOtherTokens) {
					refuse(w, errOtherTokens)
					return
				}
				unavailable(w, "the leader did not answer, so a change may or may not have been made: "+err.Error())
			},
			ErrorLog: log.New(io.Discard, "", 0),
		}).ServeHTTP(w, r)
	})
}

func unavailable(w http.ResponseWriter, why string) {
	refuse(w, &adminapi.Error{Status: http.StatusServiceUnavailable, Message: why})
}
