// Package console serves the web console: static files that call the public API.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/control/api"
)

//go:embed web
var web embed.FS

// policy allows nothing inline, from elsewhere or in a frame. With no Trusted Types
// policy, the browser also refuses to parse any string as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes are fixed, because the system's own table can be wrong about
// scripts, and a browser then refuses them.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves the page at "/" and its files under "/console/".
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := fileAt(r.URL.Path)
		header := w.Header()
		header.Set("X-Content-Type-Options", "nosniff")
		content, err := fs.ReadFile(web, "web/"+name)
		if err != nil {
			header.Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusNotFound)
			_ = json.NewEncoder(w).Encode(api.Failure{Error: "the console has no such file; its page is at /"})
			return
		}
		header.Set("Content-Type", contentTypes[path.Ext(name)])
		header.Set("Content-Security-Policy", policy)
		header.Set("Referrer-Policy", "no-referrer")
		// The browser asks each time, so an upgrade never mixes old files with new.
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	})
}

// fileAt gives the page at one path only, since its links are relative.
func fileAt(urlPath string) string {
	const page = "index.html"
	if urlPath == "/" {
		return page
	}
	if name, found := strings.CutPrefix(urlPath, "/console/"); found && name != page {
		return name
	}
	return ""
}
