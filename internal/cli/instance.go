package cli

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/ferry/ferry/internal/config"
)

// overhead is what the Go runtime and the connections need beside messages.
const overhead = 18 << 20

// process is what both forms of "ferry run" set up around an instance.
type process struct {
	log *slog.Logger
	// running ends at the first signal to stop, and patient at the second.
	running, patient context.Context
	// end stops the watch for signals.
	end func()
}

func newProcess(c config.Config, logTo io.Writer) process {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(c.Memory + overhead)
	}
	log := newLogger(c, logTo)
	patient, breakOff := context.WithCancel(context.Background())
	running, stop := context.WithCancel(patient)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		for {
			select {
			case <-patient.Done():
				return
			case s := <-signals:
				switch {
				case s == syscall.SIGHUP:
					log.Warn("SIGHUP changes nothing; restart Ferry to apply a new config")
				case running.Err() == nil:
					log.Info("stopping", "timeout", c.Shutdown.Timeout.String())
					stop()
				default:
					log.Warn("breaking off; the next start settles what was in flight")
					breakOff()
				}
			}
		}
	}()
	return process{log: log, running: running, patient: patient, end: func() { stop(); breakOff() }}
}

func newLogger(c config.Config, w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.Log.Level}
	if c.Log.JSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
