// Package admin serves the admin port.
package admin

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tidemarkmq/tidemark/core/internal/journal"
	"github.com/tidemarkmq/tidemark/core/internal/store"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

// API holds what the admin port needs.
type API struct {
	Store   *store.Store
	Journal *journal.Journal
}

// Handler routes the admin port's requests.
func (a *API) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", a.health)
	mux.HandleFunc("GET /api/v1/decisions", a.decisions)
	return mux
}

func (a *API) health(w http.ResponseWriter, _ *http.Request) {
	if err := a.Store.Err(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (a *API) decisions(w http.ResponseWriter, r *http.Request) {
	q := r.URL.Query()
	page, err := a.Journal.List(journal.Query{Group: q.Get("group"), Topic: q.Get("topic"), Kind: decision.Kind(q.Get("kind")), Before: q.Get("before")})
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(page) // it fails only if the client has gone
}
