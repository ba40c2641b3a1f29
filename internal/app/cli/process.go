package cli

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/config"
)

// process is what both forms of "ferry run" set up around an instance.
type process struct {
	log   *slog.Logger
	level *slog.LevelVar
	// hangUps has a SIGHUP that is yet to be acted on. One is enough, since a reload reads the latest file.
	hangUps chan os.Signal
	// running ends at the first signal to stop, and patient at the second.
	running, patient context.Context
	// end stops the watch for signals.
	end func()
}

func newProcess(c config.Config, logTo io.Writer) process {
	paceCollector(c.Memory)
	level := new(slog.LevelVar)
	level.Set(c.Log.Level)
	options := &slog.HandlerOptions{Level: level}
	log := slog.New(slog.NewTextHandler(logTo, options))
	if c.Log.JSON {
		log = slog.New(slog.NewJSONHandler(logTo, options))
	}
	patient, breakOff := context.WithCancel(context.Background())
	running, stop := context.WithCancel(patient)
	hangUps, stops := make(chan os.Signal, 1), make(chan os.Signal, 2)
	signal.Notify(hangUps, syscall.SIGHUP)
	signal.Notify(stops, os.Interrupt, syscall.SIGTERM)
	go onSignal(patient, stops, func() {
		if running.Err() == nil {
			log.Info("stopping")
			stop()
		} else {
			log.Warn("breaking off; the next start settles what was in flight")
			breakOff()
		}
	})
	return process{log: log, level: level, hangUps: hangUps, running: running, patient: patient, end: breakOff}
}

// onSignal calls act at each signal, until ctx ends.
func onSignal(ctx context.Context, signals <-chan os.Signal, act func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			act()
		}
	}
}

// interruptible gives a context that ends at Ctrl-C, SIGTERM or one of the other signals.
func interruptible(cmd *cobra.Command, others ...os.Signal) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), append(others, os.Interrupt, syscall.SIGTERM)...)
}
