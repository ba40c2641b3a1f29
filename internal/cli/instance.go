package cli

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/storage"
)

const (
	// overhead is what the Go runtime and the connections need beside messages.
	overhead = 18 << 20
	// Of shutdown.timeout, so much is kept for Engine.Stop to break off, and for
	// the process to exit.
	breakOffTime = 1500 * time.Millisecond
	exitTime     = 250 * time.Millisecond
)

// instance is a store with its engine, as both forms of "ferry run" need them.
type instance struct {
	config  config.Config
	log     *slog.Logger
	store   *storage.Store
	engine  *bridge.Engine
	signals chan os.Signal
	// stopped is nil until stop is called, and closes when every bridge has stopped.
	stopped chan struct{}
}

func openInstance(c config.Config, logTo io.Writer) (*instance, error) {
	in := &instance{config: c, log: newLogger(c, logTo), signals: make(chan os.Signal, 4)}
	signal.Notify(in.signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(c.Memory + overhead)
	}
	var err error
	in.store, err = storage.Open(c.Data, storage.Options{
		Name: c.Name, QuotaMessages: c.Quota.Messages, QuotaBytes: c.Quota.Bytes, MinFree: c.MinFree,
	})
	if err != nil {
		return nil, err
	}
	in.engine, err = bridge.NewEngine(in.store, bridge.Options{Adapters: byScheme(), Memory: c.Memory, Workers: c.Workers, Logger: in.log})
	if err != nil {
		_ = in.store.Close() // nothing was written
		return nil, err
	}
	return in, nil
}

func newLogger(c config.Config, w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.Log.Level}
	if c.Log.JSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

func (in *instance) warnOfOrphans(advice string) {
	for _, s := range in.engine.Statuses() {
		if s.State == bridge.Orphaned {
			in.log.Warn(string(s.State), "bridge", s.Name, "source", s.Source, "target", s.Target, "pending", s.Pending, "detail", cmp.Or(advice, s.Detail))
		}
	}
}

// endsRun logs a signal, and says whether it asks for a stop.
func (in *instance) endsRun(s os.Signal) bool {
	if s == syscall.SIGHUP {
		in.log.Warn("SIGHUP changes nothing; restart Ferry to apply a new config")
		return false
	}
	if in.stopped == nil {
		in.log.Info("stopping", "timeout", in.config.Shutdown.Timeout.String())
	}
	return true
}

// stop stops the bridges, and returns in time to exit within shutdown.timeout
// even if they have not. That loses nothing, as a crash would lose nothing.
func (in *instance) stop() {
	if in.stopped != nil {
		return
	}
	timeout, drain := in.config.Shutdown.Timeout, bridge.DrainInFlight
	if in.config.Shutdown.DrainAll {
		drain = bridge.DrainAll
	}
	ctx, breakOff := context.WithTimeout(context.Background(), timeout-min(breakOffTime, timeout/2))
	defer breakOff()
	in.stopped = make(chan struct{})
	go func() {
		defer close(in.stopped)
		in.engine.Stop(ctx, drain)
	}()
	late := time.After(timeout - min(exitTime, timeout/4))
	for {
		select {
		case <-in.stopped:
			return
		case <-late:
			in.log.Warn("shutdown.timeout is up; the next start settles what was in flight")
			return
		case s := <-in.signals:
			if in.endsRun(s) {
				in.log.Warn("breaking off; the next start settles what was in flight")
				breakOff()
			}
		}
	}
}

func (in *instance) close() error {
	in.stop()
	select {
	case <-in.stopped:
		return in.store.Close()
	default:
		return nil // a bridge still uses the store, until the process ends
	}
}
