package engine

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

// waypoint is one end of a bridge, as trails name it. One goroutine uses it at a time.
type waypoint struct {
	place adapters.Place
	// The latest name is kept, since most messages have the subject of the one before.
	subject, latest string
}

// name begins with the separator.
func (s *waypoint) name(subject string) string {
	if s.latest == "" || s.place.BySubject && subject != s.subject {
		s.subject, s.latest = subject, hopSeparator+hashPlace(s.place, subject)
	}
	return s.latest
}

// arrive makes m's trail end at its source. It starts afresh unless a Ferry put
// this very message there, because applications copy headers into replies.
func (s *waypoint) arrive(m *message.Message, destructive bool) {
	const longest = 16 * (maxHops + 3)
	digest := digestOf(m)
	here, start := s.name(m.Subject), passable
	if destructive {
		start = ""
	}
	switch {
	case !strings.HasPrefix(m.Hops, digest) || len(m.Hops) > longest:
		m.Hops = start + digest + "0" + here
	case !strings.HasSuffix(m.Hops, here):
		_, ever := crossings(m.Hops)
		m.Hops = start + digest + strconv.Itoa(ever) + here
	default:
		m.Hops = start + m.Hops
	}
}

// digestOf ends with the separator.
func digestOf(m *message.Message) string {
	var buffer [16]byte
	return string(append(strconv.AppendUint(buffer[:0], uint64(uint32(xxhash.Sum64(m.Body)+xxhash.Sum64String(m.ID))), 36), hopSeparator...))
}

// restamp gives the Hops of a message that has been reshaped. The next Ferry would otherwise take it for a new one, and no loop would end.
func restamp(hops string, m *message.Message) string {
	old, trail, has := strings.Cut(hops, hopSeparator)
	switch {
	case !has:
		return hops
	case strings.HasPrefix(old, passable):
		return passable + digestOf(m) + trail
	}
	return digestOf(m) + trail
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
func (s *waypoint) depart(m *message.Message) (looped bool) {
	hops, mayPass := strings.CutPrefix(m.Hops, passable)
	there := s.name(cmp.Or(s.place.Subject, m.Subject))
	m.Hops = hops + there
	return mayPass && s.place.ID != "" && strings.Contains(m.Hops, there+hopSeparator)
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
