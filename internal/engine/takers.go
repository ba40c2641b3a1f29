package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine/journal"
)

// SourceSelector is the selector that the source is asked to apply, or "". With Unmatched
// set, the bridge takes all and selects by itself.
func (c Config) SourceSelector() string {
	if c.Unmatched != "" {
		return ""
	}
	return strings.TrimSpace(c.Selector)
}

// Overlaps says whether two bridges from one queue would compete for its messages. Two
// different selectors are taken to divide them as intended.
func (c Config) Overlaps(other Config) bool {
	a, b := c.SourceSelector(), other.SourceSelector()
	return a == "" || b == "" || a == b
}

// claimQueue refuses a bridge that would split a queue's messages with another. A broker has many
// addresses, so a queue is known by its place. The journals keep who claimed it last, so that the
// same bridge has it after a restart, and on any member. Until caps has the place, it is the one last found.
func (l *lane) claimQueue(j *journal.Journal, caps adapters.SourceCaps) error {
	own := j.SourceEnd()
	claim := journal.Claim{Queue: own.Claim.Queue}
	if caps.Place.ID != "" {
		claim.Queue = hashPlace(caps.Place, caps.Place.Subject)
	} else if own.URL != l.config.Source.String() {
		return nil
	}
	if !caps.Destructive || claim.Queue == "" || l.config.policy != nil || l.taking.Err() != nil {
		return nil
	}
	if claim.Queue == own.Claim.Queue {
		claim.Turn = own.Claim.Turn
	}
	rivals := l.engine.rivals(l.config)
	if len(rivals) == 0 {
		return j.ClaimSource(journal.Claim{Queue: claim.Queue, Turn: cmp.Or(claim.Turn, 1)})
	}
	l.engine.claiming.Lock()
	defer l.engine.claiming.Unlock()
	ends, err := journal.Sources(l.engine.db, claim.Queue)
	if err != nil {
		return err
	}
	next := cmp.Or(claim.Turn, 1)
	for name, end := range ends {
		// Turns are equal only if two members have claimed at the same moment.
		later := cmp.Or(cmp.Compare(end.Claim.Turn, claim.Turn), cmp.Compare(l.config.Name, name)) > 0
		if end.Claim.Queue != claim.Queue || end.Claim.Turn == 0 || !later {
			continue
		}
		if i := slices.IndexFunc(rivals, func(c Config) bool { return c.Name == name }); i >= 0 && rivals[i].takes() && rivals[i].Source.String() == end.URL {
			return cmp.Or(j.ClaimSource(journal.Claim{Queue: claim.Queue}), adapters.Unfit("bridge %s takes from %s too, and each would get only some of its messages; "+
				"stop one, or send the queue to a topic and have both read that", name, caps.Name))
		}
		next = max(next, end.Claim.Turn+1)
	}
	return j.ClaimSource(journal.Claim{Queue: claim.Queue, Turn: next})
}

func (c Config) takes() bool { return c.Started && !c.Draining }

// rivals gives the other bridges, stopped ones too, that would compete with c if their URLs
// led to the same broker.
func (e *Engine) rivals(c Config) (rivals []Config) {
	alike := func(other Config) bool {
		from, to := c.Source, other.Source
		return other.Name != c.Name && sameKind(from.Scheme, to.Scheme) && strings.Trim(from.Path, "/") == strings.Trim(to.Path, "/") &&
			from.Params["queue"] == to.Params["queue"] && c.Overlaps(other)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, l := range e.lanes {
		if other := l.config; alike(other) {
			other.Started = l.taking.Err() == nil
			rivals = append(rivals, other)
		}
	}
	for _, other := range e.defined {
		if e.lanes[other.Name] == nil && alike(other) {
			rivals = append(rivals, other)
		}
	}
	return rivals
}
