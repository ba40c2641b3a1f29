package nats

import (
	"fmt"
	"sync"

	"github.com/ferry/ferry/adapters"
)

// search is how far a recovery has read the stream, and what it has found.
type search struct {
	// question tells it from a search in another stream, or for other items.
	question string
	reached  uint64
	evidence
}

// searches keeps each link's search that was cut short. The next connection goes on
// with it, so that no stream is too long for the time that one recovery may take.
type searches struct {
	mu     sync.Mutex // guards byLink
	byLink map[string]*search
}

// resumeSearch gives the search that was cut short, or a new one that starts after from.
func (t *target) resumeSearch(from, last uint64, unanswered []adapters.Item) *search {
	marks := make([]adapters.Mark, len(unanswered))
	for i, item := range unanswered {
		marks[i] = item.Mark
	}
	question := fmt.Sprint(t.config.Name, t.created.UnixNano(), from, marks)
	t.searches.mu.Lock()
	defer t.searches.mu.Unlock()
	kept := t.searches.byLink[t.link.Name]
	if delete(t.searches.byLink, t.link.Name); kept != nil && kept.question == question && kept.reached <= last {
		return kept
	}
	return &search{question, from, evidence{found: map[adapters.Mark]bool{}, newest: map[uint64]sighting{}}}
}

func (t *target) keepSearch(s *search) {
	t.searches.mu.Lock()
	defer t.searches.mu.Unlock()
	t.searches.byLink[t.link.Name] = s
}

// passTo notes the messages that are gone between the last one read and this one.
func (s *search) passTo(sequence uint64) {
	if sequence > s.reached+1 {
		s.holes, s.lastHole = s.holes+sequence-s.reached-1, sequence-1
	}
	s.reached = sequence
}
