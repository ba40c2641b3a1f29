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

// A message's Hops are a digest of its id and body, the number of bridges that it
// crossed before its present trail, and then the trail: a hash of each place that
// it has passed. Dots stand between them. Other Ferries read this form.
const (
	hopSeparator = "."
	// passable begins the Hops, in the journal only, of a message from a topic or
	// log. Passing over such a message takes it from nobody.
	passable = "~"
	// nowhere stands for an unknown place, and matches none.
	nowhere = "0"
	// maxCrossings ends a loop that a broker's own routing closes, such as an
	// exchange that is bound to the source queue. No trail shows that.
	maxCrossings = 100
)

// arrive makes m's trail end at its source. It starts afresh unless a Ferry put
// this very message there, because applications copy headers into replies.
func arrive(m *message.Message, source adapters.SourceCaps) {
	const longest = 16 * (maxHops + 3)
	digest := strconv.FormatUint(uint64(uint32(xxhash.Sum64(m.Body)+xxhash.Sum64String(m.ID))), 36) + hopSeparator
	here := hopSeparator + hashPlace(source.Place, m.Subject)
	switch {
	case !strings.HasPrefix(m.Hops, digest) || len(m.Hops) > longest:
		m.Hops = digest + "0" + here
	case !strings.HasSuffix(m.Hops, here):
		_, ever := crossings(m.Hops)
		m.Hops = digest + strconv.Itoa(ever) + here
	}
	if !source.Destructive {
		m.Hops = passable + m.Hops
	}
}

// crossings counts the bridges on the present trail, and those ever crossed.
func crossings(hops string) (onTrail, ever int) {
	_, rest, _ := strings.Cut(hops, hopSeparator)
	count, trail, _ := strings.Cut(rest, hopSeparator)
	before, _ := strconv.ParseUint(count, 10, 8) // too large gives the largest
	onTrail = strings.Count(trail, hopSeparator)
	return onTrail, int(before) + onTrail
}

// depart adds the target to m's trail, and says whether m is to be passed over for
// having been there.
func depart(m *message.Message, target adapters.Place) (looped bool) {
	hops, mayPass := strings.CutPrefix(m.Hops, passable)
	there := hopSeparator + hashPlace(target, cmp.Or(target.Subject, m.Subject))
	m.Hops = hops + there
	return mayPass && target.ID != "" && strings.Contains(m.Hops, there+hopSeparator)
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
