package cli

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/ferry/ferry/internal/config"
)

// process is what both forms of "ferry run" set up around an instance.
type process struct {
	log   *slog.Logger
	level *slog.LevelVar
	// hangUps has a SIGHUP that is yet to be acted on.
	hangUps chan struct{}
	// running ends at the first signal to stop, and patient at the second.
	running, patient context.Context
	// end stops the watch for signals.
	end func()
}

func newProcess(c config.Config, logTo io.Writer) process {
	paceCollector(c.Memory)
	level, hangUps := new(slog.LevelVar), make(chan struct{}, 1)
	level.Set(c.Log.Level)
	log := newLogger(c.Log.JSON, level, logTo)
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
					select {
					case hangUps <- struct{}{}:
					default: // the reload that is due will read the latest file
					}
				case running.Err() == nil:
					log.Info("stopping")
					stop()
				default:
					log.Warn("breaking off; the next start settles what was in flight")
					breakOff()
				}
			}
		}
	}()
	return process{log: log, level: level, hangUps: hangUps, running: running, patient: patient, end: func() { stop(); breakOff() }}
}

// onHangUp calls act at each SIGHUP, until the first signal to stop.
func (p process) onHangUp(act func()) {
	for {
		select {
		case <-p.running.Done():
			return
		case <-p.hangUps:
			act()
		}
	}
}

func newLogger(asJSON bool, level slog.Leveler, w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if asJSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
