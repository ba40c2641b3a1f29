package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/wire/transform"
)

// A line of log_messages has so many values, of so many characters.
const maxLogged, maxLoggedText = 16, 200

func (c Config) loggedPaths() (paths []transform.Path, err error) {
	if len(c.LogMessages) > maxLogged {
		return nil, fmt.Errorf("has more than %d paths; use fewer", maxLogged)
	}
	for _, text := range c.LogMessages {
		path, err := transform.ParsePath(text)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

var ways = map[journal.Fate]string{
	journal.Forwarded: "forwarded", journal.Filtered: "filtered", journal.Looped: "looped", journal.Expired: "expired",
	journal.Unconfirmed: "unconfirmed", journal.DeadLettered: "dead-lettered",
}

// settle is how every entry leaves the journal.
func (l *lane) settle(j *journal.Journal, verdicts []journal.Verdict, targetState []byte) error {
	if err := j.Settle(verdicts, targetState); err != nil || len(l.logged) == 0 && l.engine.options.Tracer == nil {
		return err
	}
	for _, v := range verdicts {
		switch way := ways[v.Fate]; {
		case v.Fate == journal.Forwarded && l.config.hasRoutes():
			// A route logs what it has been handed, but its span lacks the wait in this journal.
			l.traceDeparture(v.Entry.Message, v.Entry.Taken(), way, "")
		case way != "":
			l.logDeparture(v.Entry.Message, v.Entry.Taken(), way, string(v.Reason))
		}
	}
	return nil
}

// logDeparture shows m as it came, in the log and in its trace.
func (l *lane) logDeparture(m *message.Message, taken time.Time, way, reason string) {
	l.traceDeparture(m, taken, way, reason)
	if len(l.logged) == 0 {
		return
	}
	attributes := []any{"way", way}
	if reason != "" {
		attributes = append(attributes, "reason", reason)
	}
	from := transform.Origin{Source: l.config.sourceName(), Taken: cmp.Or(taken, time.Now())}
	for _, path := range l.logged {
		attributes = append(attributes, path.String(), fmt.Sprintf("%.*s", maxLoggedText, path.Text(m, from)))
	}
	l.log.Info("message", attributes...)
}
