package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/app/instance"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
)

// singleFlags define the one bridge of "ferry run --from --to".
type singleFlags struct {
	from, to, qos, selector, unmatched, data, name, resolve string
	allowDegradation, untilEmpty                            bool
	// decision is resolve, once the method bridge has read it.
	decision engine.Decision
}

func (f *singleFlags) flags() *pflag.FlagSet {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.StringVar(&f.from, "from", "", "the source's `URL`")
	set.StringVar(&f.to, "to", "", "the target's `URL`")
	set.StringVar(&f.qos, "qos", engine.Defaults().QoS.String(), "the `level`: exactly-once, duplicate-okay or at-most-once")
	set.BoolVar(&f.allowDegradation, "allow-degradation", false, "run at the best level that the two ends allow")
	set.StringVar(&f.selector, "selector", "", "forward only what matches this JMS `selector`")
	set.StringVar(&f.unmatched, "unmatched", "", "the `fate` of what the selector does not match: drop or dead-letter")
	set.StringVar(&f.data, "data", config.Default().Data, "the store's `folder`")
	set.StringVar(&f.name, "name", "", "the instance's `name` (default: the store's, or at first the host's)")
	set.StringVar(&f.resolve, "resolve", "", "the `decision` on what is found in doubt, once: resend or skip")
	set.BoolVar(&f.untilEmpty, "until-empty", false, "show progress, and exit when all is handed over")
	return set
}

// keysAsFlags rewords advice that was written for a config file.
var keysAsFlags = strings.NewReplacer("set unmatched", "set --unmatched", "set qos", "set --qos", "turn on allow_degradation", "add --allow-degradation")

// bridge reports all mistakes at once.
func (f *singleFlags) bridge() (engine.Config, error) {
	c := engine.Defaults()
	c.Selector, c.AllowDegradation, c.UntilEmpty = f.selector, f.allowDegradation, f.untilEmpty
	var faults []error
	faulty := map[string]bool{}
	note := func(flag string, err error) {
		if err != nil && !faulty[flag] {
			faulty[flag], faults = true, append(faults, fmt.Errorf("--%s: %s", flag, keysAsFlags.Replace(err.Error())))
		}
	}
	var err error
	c.Source, err = adapters.ParseEndpoint(f.from)
	note("from", err)
	c.Target, err = adapters.ParseEndpoint(f.to)
	note("to", err)
	note("qos", c.QoS.UnmarshalText([]byte(f.qos)))
	c.Unmatched, err = choose(f.unmatched, engine.Drop, engine.DeadLetter)
	note("unmatched", err)
	f.decision, err = choose(f.resolve, engine.Resend, engine.Skip)
	note("resolve", err)
	note("name", config.CheckName(f.name))
	if f.data == "" {
		note("data", errors.New("is empty; give it a folder's name"))
	}
	note("from", config.CheckLocal(c.Source))
	note("to", config.CheckLocal(c.Target))
	c.Name = bridgeName(c.Source, c.Target)
	for _, mistake := range c.Mistakes(byScheme()) {
		note(strings.NewReplacer("source", "from", "target", "to").Replace(mistake.Key), mistake.Err)
	}
	if len(faults) == 0 {
		_, err = c.Plan(byScheme())
		note("qos", err)
	}
	return c, errors.Join(faults...)
}

// choose reads one of an enumeration's words, or none.
func choose[T ~string](text string, a, b T) (T, error) {
	for _, option := range []T{"", a, b} {
		if spelling.Fold(text) == spelling.Fold(string(option)) {
			return option, nil
		}
	}
	return "", fmt.Errorf("must be %s or %s", a, b)
}

// bridgeName is the same for the same two destinations, whatever address, login
// and options lead to them, so that a corrected command resumes its journal.
// Stores keep the name: what goes into it must never change.
func bridgeName(source, target adapters.Endpoint) string {
	hash := sha256.New()
	for _, e := range []adapters.Endpoint{source, target} {
		// TLS (amqps, stomps, ferrys) is an option too, and a path of "/" is RabbitMQ's default.
		fmt.Fprintf(hash, "%q %q", strings.NewReplacer("ps", "p", "ferrys", "ferry").Replace(e.Scheme), strings.TrimPrefix(e.Path, "/"))
		for _, name := range []string{"queue", "exchange", "routing_key", "topic", "stream", "subject"} {
			if value, given := e.Params[name]; given {
				fmt.Fprintf(hash, " %s=%q", name, value)
			}
		}
	}
	return fmt.Sprintf("run-%x", hash.Sum(nil)[:6])
}

const (
	// statusPoll is how often the one bridge is looked at.
	statusPoll = 100 * time.Millisecond
	// singleMemory gives batches of about 700 KiB. With the overhead, and the 25 MiB
	// or so that the binary and SQLite hold, it keeps the process within 64 MiB.
	singleMemory = 12 << 20
)

func runSingle(cmd *cobra.Command, f singleFlags) (err error) {
	definition, err := f.bridge()
	if err != nil {
		return usageError{err}
	}
	c := config.Default()
	c.Name, c.Data, c.Memory = f.name, f.data, singleMemory
	meter := newProgress(cmd.ErrOrStderr(), f.untilEmpty)
	p := newProcess(c, meter)
	defer p.end()
	go onSignal(p.running, p.hangUps, func() { p.log.Warn("SIGHUP changes nothing, since this bridge has no config file") })
	in, err := instance.OpenFor(definition, c, p.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()

	// A journal that cannot be read fails the bridge, which says so.
	before, _ := journal.Peek(in.Store, definition.Name)
	meter.before = before.Books
	b, err := in.Engine.Add(definition)
	if err != nil {
		return err
	}
	in.WarnOfOrphans("an earlier run left messages in the data folder; run again with its source and target to forward them")
	err = f.watch(p.running, b, meter)
	in.Stop(p.patient)
	meter.end()
	if !f.untilEmpty {
		return err
	}
	status := b.Status()
	fmt.Fprintln(cmd.OutOrStdout(), meter.summary(status))
	if err != nil || status.DeadLettered+status.Expired == meter.before.DeadLettered+meter.before.Expired {
		return err
	}
	return f.deadLetters(in.Store, definition.Name, meter.began)
}

// deadLetters fails if this run has made any that the flags did not ask for.
func (f *singleFlags) deadLetters(db *store.DB, origin string, since time.Time) error {
	var count int64
	var first string
	err := deadletter.Scan(db, "", func(l deadletter.Letter) bool {
		asked := l.Reason == deadletter.Unmatched || l.Reason == deadletter.InDoubt && f.decision == engine.Skip
		if l.Origin == origin && !l.At.Before(since) && !asked {
			count, first = count+1, cmp.Or(first, fmt.Sprintf("%s: %s", l.Reason, oneLine(l.Detail)))
		}
		return true
	})
	if err != nil || count == 0 {
		return err
	}
	return fmt.Errorf("%s did not go through; the first is %s\nthey are dead letters in %s; to list them, start an instance on that data folder and run: ferry dead list",
		counted(count, "message"), first, f.data)
}

// watch returns once the bridge is done, or should be stopped.
func (f *singleFlags) watch(running context.Context, b *engine.Bridge, meter *progress) error {
	decision := f.decision
	ticker := time.NewTicker(statusPoll)
	defer ticker.Stop()
	for {
		select {
		case <-b.Done():
			return nil
		case <-running.Done():
			if f.untilEmpty {
				return errors.New("interrupted before the source was empty; run the same command again to go on")
			}
			return nil
		case <-ticker.C:
		}
		status := b.Status()
		meter.update(status)
		var err error
		switch doubt := b.Doubt(); {
		case doubt != nil && decision != "":
			err, decision = b.Resolve(decision), ""
		case doubt != nil:
			resend, skip := risks(doubt.Stranger)
			err = fmt.Errorf("in doubt: %s\nrun the same command again with one of these:\n  --resolve resend  %s\n  --resolve skip    %s",
				b.Status().Detail, resend, skip)
		case status.State == engine.Failed:
			err = fmt.Errorf("the bridge cannot run: %s", keysAsFlags.Replace(status.Detail))
		}
		if err != nil {
			return err
		}
	}
}
