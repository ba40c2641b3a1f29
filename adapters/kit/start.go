package kit

import (
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/base/units"
)

// Start reads the parameter "start" of a log, which is one of words or a time. It gives
// neither for one that is missing or wrong.
func (p *Params) Start(words ...string) (word string, at time.Time) {
	value, given := p.Endpoint.Params["start"]
	if i := slices.IndexFunc(words, func(w string) bool { return spelling.Fold(w) == spelling.Fold(value) }); i >= 0 {
		return words[i], at
	}
	if !strings.ContainsAny(value, "0123456789") {
		// The error suggests no nearest word, which for "latest" would be "oldest".
		p.Refuse(given, "start must be %s or a time such as 2027-01-31T09:00:00Z, not %.40q; leave it out to start at the oldest message",
			strings.Join(words, ", "), value)
		return "", at
	}
	at, err := units.ParseTime(value)
	p.Refuse(err != nil, "start %.40q %v", value, err)
	return "", at
}

// CheckStart refuses a start that has yet to come. A log has no position for it, and its
// end would give messages from before that time.
func CheckStart(at time.Time) error {
	if at.After(time.Now()) {
		return adapters.Unfit("start is %s, which is in the future; the bridge begins by itself after that. To begin now, give an earlier time, or start=new",
			at.Format(time.RFC3339Nano))
	}
	return nil
}
