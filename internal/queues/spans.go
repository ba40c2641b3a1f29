package queues

import (
	"slices"
	"sort"
)

// span is the positions from one up to, and not including, another.
type span struct{ from, to position }

func only(p position) span { return span{p, p + 1} }

var everywhere = span{0, bands << bandShift}

// maxSpans bounds a set's memory. Past it the set grows to cover its narrowest gap.
const maxSpans = 256

// spans is a set of positions that may hold more than was added, but never less.
// Its spans are in order and do not touch.
type spans []span

func (s *spans) add(more span) {
	first := sort.Search(len(*s), func(i int) bool { return (*s)[i].to >= more.from })
	end := first
	for ; end < len(*s) && (*s)[end].from <= more.to; end++ {
		more = span{min(more.from, (*s)[end].from), max(more.to, (*s)[end].to)}
	}
	*s = slices.Replace(*s, first, end, more)
	s.bound()
}

func (s *spans) remove(less span) {
	first := sort.Search(len(*s), func(i int) bool { return (*s)[i].to > less.from })
	end, kept := first, make([]span, 0, 2)
	for ; end < len(*s) && (*s)[end].from < less.to; end++ {
		if cut := (*s)[end]; cut.from < less.from {
			kept = append(kept, span{cut.from, less.from})
		}
		if cut := (*s)[end]; cut.to > less.to {
			kept = append(kept, span{less.to, cut.to})
		}
	}
	*s = slices.Replace(*s, first, end, kept...)
}

func (s spans) has(p position) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i].to > p })
	return i < len(s) && s[i].from <= p
}

func (s *spans) bound() {
	for len(*s) > maxSpans {
		gap := func(i int) position { return (*s)[i].from - (*s)[i-1].to }
		narrowest := 1
		for i := 2; i < len(*s); i++ {
			if gap(i) < gap(narrowest) {
				narrowest = i
			}
		}
		(*s)[narrowest-1].to = (*s)[narrowest].to
		*s = slices.Delete(*s, narrowest, narrowest+1)
	}
}

// runs covers exactly these positions, which it sorts, with the fewest spans.
func runs(positions []position) (all []span) {
	slices.Sort(positions)
	for _, p := range positions {
		if last := len(all) - 1; last >= 0 && all[last].to >= p {
			all[last].to = p + 1
		} else {
			all = append(all, only(p))
		}
	}
	return all
}
