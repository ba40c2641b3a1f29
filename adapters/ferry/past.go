package ferry

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/link"
)

// maxAbandoned covers a few connects in a row whose close went unheard.
const maxAbandoned = 4

// past is what a link's next session gains from the earlier ones.
type past struct {
	// abandoned are sessions that the far side may take for alive.
	abandoned []string
	// maxBody is the largest request that is thought to pass the proxies.
	maxBody int
}

func (a *adapter) remember(l adapters.Link, change func(*past)) {
	key := l.Name + " " + l.Endpoint.String()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pasts[key] == nil {
		a.pasts[key] = &past{maxBody: link.MaxBody}
	}
	change(a.pasts[key])
}

func (a *adapter) recall(l adapters.Link) (now past) {
	a.remember(l, func(p *past) { now = *p })
	return now
}

func (p *past) abandon(session string) {
	p.abandoned = append([]string{session}, p.abandoned[:min(len(p.abandoned), maxAbandoned-1)]...)
}
