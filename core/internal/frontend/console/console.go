// Package console serves the web console: static files that use only the admin API.
//
// The files in static are served as written, with no build step. In static/js,
// main.js routes to pages/, group/ and topic/ have the parts of those pages, and
// ui/ has what pages share. Every node is built by dom.js, which never parses markup.
package console

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
)

//go:embed static
var files embed.FS

// contentPolicy allows only our own files, and makes the browser refuse to turn a string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves the console at the root of the admin port. The files hold no
// data, so they need no token.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", serve)
	return mux
}

func serve(w http.ResponseWriter, r *http.Request) {
	name := path.Join("static", r.URL.Path)
	if r.URL.Path == "/" {
		name = "static/index.html"
	}
	if info, err := fs.Stat(files, name); err != nil || info.IsDir() {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-cache") // an upgrade must not mix old modules with new
	http.ServeFileFS(w, r, files, name)
}
