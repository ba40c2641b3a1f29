package engine

import (
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
)

// whereabouts gives " at HOSTS/PATH", for a text about an endpoint that does not say where it is.
func whereabouts(e adapters.Endpoint, text string) string {
	const shown = 3
	if len(e.Hosts) == 0 || e.Path == "" && slices.ContainsFunc(e.Hosts, func(host string) bool { return strings.Contains(" "+text, " "+host) }) {
		return ""
	}
	at := " at " + strings.Join(e.Hosts[:min(len(e.Hosts), shown)], ",")
	if len(e.Hosts) > shown {
		at += ",…"
	}
	if path := strings.TrimPrefix(e.Path, "/"); path != "" {
		at += "/" + path
	}
	return at
}

// endError is a failure of one end. It says which end that is, and where.
type endError struct {
	role     string
	endpoint adapters.Endpoint
	err      error
}

func (e endError) Error() string {
	text := e.err.Error()
	return e.role + whereabouts(e.endpoint, text) + ": " + text
}

func (e endError) Unwrap() error { return e.err }
