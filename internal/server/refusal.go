package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/access"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/effect"
	"github.com/ferry/ferry/internal/roster"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/saf"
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
	{effect.ErrChanged, http.StatusPreconditionFailed},
	{effect.ErrToken, http.StatusBadRequest},
	{broker.ErrInvalid, http.StatusBadRequest},
	{broker.ErrNotFound, http.StatusNotFound},
	{saf.ErrNotFound, http.StatusNotFound},
	{roster.ErrNotFound, http.StatusNotFound},
	{roster.ErrRefused, http.StatusConflict},
	{broker.ErrInUse, http.StatusConflict},
	{broker.ErrSettled, http.StatusConflict},
	{saf.ErrRefused, http.StatusConflict},
	{bridge.ErrNoDoubt, http.StatusConflict},
	{broker.ErrTooLarge, http.StatusRequestEntityTooLarge},
	{broker.ErrFull, http.StatusTooManyRequests},
	{broker.ErrPaused, http.StatusServiceUnavailable},
	{broker.ErrClosed, http.StatusServiceUnavailable},
}

func (c *call) classify(err error) refusal {
	if r, ok := errors.AsType[refusal](err); ok {
		return refusal{r.status, err.Error()}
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
	c.parts.Log.Error("a request failed", "route", c.r.Pattern, "error", err)
	return refusal{http.StatusInternalServerError, err.Error()}
}
