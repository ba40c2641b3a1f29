package instance

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/engine"
)

// Of shutdown.timeout, so much is kept for Engine.Stop to break off, and for the
// process to exit.
const (
	breakOffTime = 1500 * time.Millisecond
	exitTime     = 250 * time.Millisecond
)

// Stop turns clients away and stops the bridges, which break off if the context
// ends. It returns in time to exit within shutdown.timeout even if they have not
// stopped. That loses nothing, as a crash would lose nothing.
func (in *Instance) Stop(ctx context.Context) {
	if in.stopped != nil {
		return
	}
	shutdown := in.config.Load().Shutdown
	timeout, drain := shutdown.Timeout, engine.DrainInFlight
	if shutdown.DrainAll {
		drain = engine.DrainAll
	}
	spare := min(exitTime, timeout/4)
	in.stopped, in.deadline = make(chan struct{}), time.Now().Add(timeout-spare/2)
	ctx, breakOff := context.WithTimeout(ctx, timeout-min(breakOffTime, timeout/2))
	defer breakOff()
	report := sync.OnceFunc(in.reportLeftovers)
	go func() {
		defer close(in.stopped)
		// Sends end first. One that came later could land behind a finished drain.
		together(in.dismissals)
		if drain == engine.DrainAll {
			in.requests.await(timeout / 10)
			go in.hurry(ctx)
		}
		in.Engine.Stop(ctx, drain)
		// Until now probes and status have had their answers.
		together(in.hangUps)
		report()
	}()
	select {
	case <-in.stopped:
	case <-time.After(timeout - spare):
		in.log.Warn("shutdown.timeout is up; the next start settles what was in flight")
		_ = in.inTime(func() error { report(); return nil })
	}
}

// hurry keeps a drain from sitting out a retry delay that may be longer than it is.
func (in *Instance) hurry(ctx context.Context) {
	for {
		in.roster.RetryAll()
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

// Close stops the instance if need be, and closes the store, within the same timeout.
func (in *Instance) Close() error {
	in.Stop(context.Background())
	return in.inTime(func() error {
		<-in.stopped
		return in.closeStore()
	})
}

// inTime leaves work to the end of the process if it is not done by the deadline.
func (in *Instance) inTime(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-time.After(time.Until(in.deadline)):
		return nil
	}
}

func together(all []func()) {
	var running sync.WaitGroup
	for _, f := range all {
		running.Go(f)
	}
	running.Wait()
}

// requests counts the HTTP requests that may be storing messages.
type requests struct{ open atomic.Int64 }

func (rs *requests) counting(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			rs.open.Add(1)
			defer rs.open.Add(-1)
		}
		next.ServeHTTP(w, r)
	})
}

// await lets the sends that were admitted reach the disk, where a drain finds them.
// It gives up in the end, since a slow client must not use up the drain's time.
func (rs *requests) await(limit time.Duration) {
	for end := time.Now().Add(limit); rs.open.Load() > 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}
