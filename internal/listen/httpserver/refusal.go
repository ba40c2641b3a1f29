package httpserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/control/roster"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store"
)

// refusal is an error with the status that it is answered with.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refuse(http.StatusBadRequest, format, args...) }

var errStopping = refusal{http.StatusServiceUnavailable, "Ferry is stopping"}

var statuses = []struct {
	kind   error
	status int
}{
	{access.ErrLogin, http.StatusUnauthorized},
	{access.ErrForbidden, http.StatusForbidden},
	{budget.ErrBusy, http.StatusServiceUnavailable},
	{control.ErrUnanswered, http.StatusBadGateway},
	{effect.ErrChanged, http.StatusPreconditionFailed},
	{effect.ErrToken, http.StatusBadRequest},
	{queues.ErrInvalid, http.StatusBadRequest},
	{queues.ErrNotFound, http.StatusNotFound},
	{saf.ErrNotFound, http.StatusNotFound},
	{roster.ErrNotFound, http.StatusNotFound},
	{roster.ErrRefused, http.StatusConflict},
	{queues.ErrInUse, http.StatusConflict},
	{queues.ErrSettled, http.StatusConflict},
	{saf.ErrRefused, http.StatusConflict},
	{engine.ErrNoDoubt, http.StatusConflict},
	{queues.ErrTooLarge, http.StatusRequestEntityTooLarge},
	{queues.ErrFull, http.StatusTooManyRequests},
	{queues.ErrPaused, http.StatusServiceUnavailable},
	{queues.ErrClosed, http.StatusServiceUnavailable},
}

func (c *call) classify(err error) refusal {
	if r, ok := errors.AsType[refusal](err); ok {
		return refusal{r.status, err.Error()}
	}
	if why := context.Cause(c.ctx); errors.Is(err, context.Canceled) && why != nil {
		err = why
	}
	if errors.Is(err, context.Canceled) {
		return errStopping // or the client has gone, and reads nothing
	}
	if errors.As(err, new(store.DiskError)) {
		return refusal{http.StatusInsufficientStorage, err.Error()}
	}
	for _, s := range statuses {
		if errors.Is(err, s.kind) {
			return refusal{s.status, err.Error()}
		}
	}
	if errors.As(err, new(config.Mistakes)) {
		return refusal{http.StatusBadRequest, err.Error()}
	}
	c.clients.Log.Error("a request failed", "route", c.r.Pattern, "error", err)
	return refusal{http.StatusInternalServerError, err.Error()}
}
