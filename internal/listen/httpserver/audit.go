package httpserver

import (
	"fmt"
	"log/slog"
	"net/http"
	"regexp"

	"github.com/ferry/ferry/internal/base/audit"
)

// record adds to the audit line of this request, as keys and values for slog.
func (c *call) record(more ...any) { c.noted = append(c.noted, more...) }

// audit logs an operator's request and how it ended. It has no body and no error's
// text, since either may quote a secret.
func (c *call) audit(route Route, status int) {
	outcome := "done"
	switch {
	case status >= http.StatusInternalServerError:
		outcome = "failed"
	case status != http.StatusOK:
		outcome = "refused"
	}
	var params []slog.Attr
	for _, name := range route.Params {
		if value, given := c.params.given[name]; given && name != expectParam {
			params = append(params, slog.String(name, loggable(value)))
		}
	}
	audit.Log(c.clients.Log, append([]any{
		"user", c.user(), "from", c.r.RemoteAddr, "action", route.pattern(), "on", loggable(c.r.URL.Path),
		slog.GroupAttrs("params", params...), "outcome", outcome, "status", status,
	}, c.noted...)...)
}

// urlTail is all that could be a URL's login or parameters.
var urlTail = regexp.MustCompile(`(?s)://.*`)

func loggable(text string) string {
	return fmt.Sprintf("%.300s", urlTail.ReplaceAllString(text, "://***"))
}
