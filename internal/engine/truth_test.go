package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine"
)

func TestASourcesBacklogIsKnownOnlyWhileTheBridgeIsConnectedToIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		p := w.start()
		want := func(when string, unknown bool) {
			t.Helper()
			if settle(); p.Status().SourceBacklogUnknown != unknown {
				t.Errorf("%s: %+v", when, p.Status())
			}
		}
		want("connected", false)
		w.source.setDown(true)
		want("the source is away", true)
		w.source.setDown(false)
		w.target.setDown(true)
		w.publish("1")
		want("blocked", false)
		p.Drain()
		want("draining", true)
		p.kill()
		w.config.Started = false
		p = w.start()
		want("stopped", true)
	})
}

func TestAStoppedBridgeShowsItsDoubtUntilThatIsSettled(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		loseProof(w).kill()
		w.config.Started = false
		p := w.start()
		if s := p.wantState(engine.Stopped, "", ""); s.Doubt == nil || s.Doubt.Count != 2 || !strings.Contains(s.Doubt.Why, "is gone") {
			t.Fatalf("the doubt is %+v", s.Doubt)
		}
		if doubt := p.Doubt(); doubt == nil || len(doubt.Messages) != 2 || string(doubt.Messages[0].Body) != "3" {
			t.Fatalf("in doubt: %+v", doubt)
		}
		if err := p.Resolve(engine.Skip); !errors.Is(err, engine.ErrNoDoubt) || !strings.Contains(err.Error(), "start it") {
			t.Errorf("a decision while it is stopped: %v", err)
		}
		p.kill()

		w.config.Started = true
		p = w.start()
		settle()
		w.target.setDown(true)
		if err := p.Resolve(engine.Resend); err != nil || p.Status().Doubt != nil {
			t.Fatalf("%v, and the doubt is %+v", err, p.Status().Doubt)
		}
		// Messages that are merely unanswered do not bring the doubt back.
		w.target.setDown(false)
		w.target.loseAnswerAndGoDown()
		settle()
		p.kill()
		w.config.Started = false
		if p = w.start(); p.Status().Doubt != nil || p.Doubt() != nil {
			t.Errorf("the doubt is back: %+v", p.Status().Doubt)
		}
	})
}

func TestAnIdleBridgeShowsWithinSecondsThatItsTargetHasGone(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		p := w.start()
		time.Sleep(time.Second)
		w.target.setDown(true)
		time.Sleep(5 * time.Second)
		p.wantState(engine.Blocked, "target", "")
	})
}

// hooked is a target's adapter with a hook for each connection.
type hooked struct {
	plug
	opened func(adapters.Link, adapters.Target) adapters.Target
}

func (h hooked) OpenTarget(ctx context.Context, link adapters.Link) (adapters.Target, error) {
	target, err := h.plug.OpenTarget(ctx, link)
	if err != nil {
		return nil, err
	}
	return h.opened(link, target), nil
}

func (w *world) startHooked(opened func(adapters.Link, adapters.Target) adapters.Target) *process {
	return w.start(func(p *process) {
		options := engine.Options{Adapters: map[string]adapters.Adapter{"from": p.source, "to": hooked{p.target, opened}}, Logger: slog.New(slog.DiscardHandler)}
		var err error
		if p.engine, err = engine.NewEngine(p.db, options); err != nil {
			w.t.Fatal(err)
		}
	})
}

type watched struct {
	adapters.Target
	life context.Context
}

func (w watched) AfterEnd(f func()) func() bool { return context.AfterFunc(w.life, f) }

func TestATargetThatNoticesTheEndOfItsConnectionIsCheckedAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		life, end := context.WithCancel(t.Context())
		p := w.startHooked(func(_ adapters.Link, target adapters.Target) adapters.Target { return watched{target, life} })
		time.Sleep(time.Second)
		w.target.setDown(true)
		time.Sleep(w.config.MaxIdle / 2)
		p.wantState(engine.Forwarding, "", "")
		end()
		synctest.Wait()
		p.wantState(engine.Blocked, "target", "")
	})
}

func TestALastingWarningEndsWithItsCauseAndAPastEventIsNeverDroppedUntold(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		links, ends := make(chan adapters.Link, 10), make(chan func(), 10)
		var mended atomic.Bool
		p := w.startHooked(func(link adapters.Link, target adapters.Target) adapters.Target {
			if links <- link; !mended.Load() {
				link.WarnWhile("no right")
				ends <- link.WarnWhile("a rival")
			}
			return target
		})
		want := func(texts string) engine.Status {
			t.Helper()
			var got []string
			s := p.Status()
			for _, warning := range s.Warnings {
				got = append(got, fmt.Sprint(warning.Text, " ", warning.Lasting))
			}
			if strings.Join(got, ", ") != texts {
				t.Fatalf("the warnings are %q, want %q", got, texts)
			}
			return s
		}
		reconnect := func() {
			w.target.setDown(true)
			settle()
			w.target.setDown(false)
			settle()
		}
		settle()
		link := <-links
		link.Warn("a gap")
		began := want("no right true, a rival true, a gap false").Warnings[0].At
		reconnect()
		if s := want("no right true, a rival true, a gap false"); !s.Warnings[0].At.Equal(began) {
			t.Errorf("a reconnect has made it new: %+v", s.Warnings[0])
		}
		(<-ends)()
		want("no right true, a gap false")
		mended.Store(true)
		reconnect()
		want("a gap false")
		for range 11 {
			link.Warn("another")
		}
		if s := p.Status(); len(s.Warnings) != 10 || s.EarlierWarnings != 2 {
			t.Errorf("%d warnings, and %d earlier ones", len(s.Warnings), s.EarlierWarnings)
		}
	})
}
