package bridge

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
)

// A message's Hops are a digest of its id and body, and then a hash of each place
// that it has passed, with dots between. Other Ferries read this form.
const (
	hopSeparator = "."
	// passable begins the Hops, in the journal only, of a message from a topic or
	// log. Passing over such a message takes it from nobody.
	passable = "~"
	// nowhere stands for an unknown place, and matches none.
	nowhere = "0"
)

// arrive makes m's Hops end at its source. They start afresh unless a Ferry put
// this very message there, because applications copy headers into replies.
func arrive(m *message.Message, source adapters.SourceCaps) {
	const longest = 16 * (maxHops + 2)
	digest := strconv.FormatUint(uint64(uint32(xxhash.Sum64(m.Body)+xxhash.Sum64String(m.ID))), 36) + hopSeparator
	here := hashPlace(source.Place, m.Subject)
	if !strings.HasPrefix(m.Hops, digest) || !strings.HasSuffix(m.Hops, hopSeparator+here) || len(m.Hops) > longest {
		m.Hops = digest + here
	}
	if !source.Destructive {
		m.Hops = passable + m.Hops
	}
}

// depart adds the target to m's Hops. It says how many bridges m had crossed
// before, and whether it is to be passed over for having been at the target.
func depart(m *message.Message, target adapters.Place) (crossed int, looped bool) {
	hops, mayPass := strings.CutPrefix(m.Hops, passable)
	there := hopSeparator + hashPlace(target, cmp.Or(target.Subject, m.Subject))
	m.Hops = hops + there
	return strings.Count(hops, hopSeparator) - 1, mayPass && target.ID != "" && strings.Contains(m.Hops, there+hopSeparator)
}

func hashPlace(place adapters.Place, subject string) string {
	if place.ID == "" {
		return nowhere
	}
	hash := xxhash.Sum64String(place.ID)
	if place.BySubject {
		hash += 3 * xxhash.Sum64String(subject)
	}
	return strconv.FormatUint(hash, 36)
}

// checkCircle refuses a target that would feed all its messages back to the source.
func checkCircle(source adapters.SourceCaps, target adapters.TargetCaps) error {
	from, to := source.Place, target.Place
	if from.ID == "" || from.ID != to.ID || from.BySubject && from.Subject != "" && to.Subject != "" && from.Subject != to.Subject {
		return nil
	}
	return fmt.Errorf("the source and the target are the same %s, so messages would go round for ever; change one of them", target.Name)
}
