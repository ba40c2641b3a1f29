package httpserver

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/base/units"
	"github.com/ferry/ferry/internal/queues"
)

// params are a request's parameters. Their readers note the first mistake in err.
type params struct {
	given map[string]string
	err   error
}

// readParams refuses all that it cannot place: a selector that was passed over
// would have a purge take everything.
func (c *call) readParams(route Route) error {
	query, err := url.ParseQuery(c.r.URL.RawQuery)
	if err != nil {
		return invalid(`the URL's parameters cannot be read (%.80v); write "%%" as %%25 and ";" as %%3B`, err)
	}
	c.params.given = map[string]string{}
	for name, values := range query {
		for _, value := range values {
			if err := c.params.set(route.Params, name, value); err != nil {
				return err
			}
		}
	}
	if route.Body || !c.unread {
		return nil
	}
	_, err = c.readBody(maxParams, `{"parameter": "value"}, or empty`, func(d document) error {
		if !d.More() {
			return nil
		}
		return d.object("it", func(name string) error {
			raw, err := d.value()
			if err != nil {
				return err
			}
			value := string(raw)
			if strings.ContainsAny(value[:1], "[{n") {
				return invalid("%.80q must be a string, a number, true or false", name)
			}
			_ = json.Unmarshal(raw, &value) // what is not a string stays as written
			return c.params.set(route.Params, name, value)
		})
	})
	return err
}

func (p *params) set(known []string, name, value string) error {
	_, repeated := p.given[name]
	switch {
	case len(known) == 0:
		return invalid("unknown parameter %.200q; this route takes none", name)
	case !slices.Contains(known, name):
		return invalid("unknown parameter %.200q; %s", name, spelling.Suggest(name, known))
	case repeated:
		return invalid("%s is given twice; keep one", name)
	}
	p.given[name] = value
	return nil
}

func (p *params) mistake(format string, args ...any) {
	if p.err == nil {
		p.err = invalid(format, args...)
	}
}

func (p *params) text(name string) string { return p.given[name] }

func (p *params) number(name string, usual, most int) int {
	if p.given[name] == "" {
		return usual
	}
	n, err := strconv.Atoi(p.given[name])
	if err != nil || n < 1 || n > most {
		p.mistake("%s must be a number from 1 to %d", name, most)
	}
	return n
}

func (p *params) duration(name string, usual, least, most time.Duration) time.Duration {
	if p.given[name] == "" {
		return usual
	}
	d, err := units.ParseDuration(p.given[name])
	if err != nil || d < least || d > most {
		p.mistake("%s must be from %s to %s, with its unit, such as 2s", name, least, most)
	}
	return d
}

// flag takes a name with no value for true.
func (p *params) flag(name string, usual bool) bool {
	text, given := p.given[name]
	if !given {
		return usual
	}
	set, err := strconv.ParseBool(text)
	if err != nil && text != "" {
		p.mistake("%s must be true or false", name)
	}
	return set || text == ""
}

// sides reads which sides to pause or resume. Naming neither means both.
func (p *params) sides(outgoing string) queues.Pause {
	neither := len(p.given) == 0
	sides := queues.Pause{Incoming: p.flag("incoming", neither), Outgoing: p.flag(outgoing, neither)}
	if sides == (queues.Pause{}) {
		p.mistake("no side is chosen; set incoming or %s to true, or give neither for both", outgoing)
	}
	return sides
}

// to reads where a move goes.
func (p *params) to() queues.Destination {
	to, err := parseDestination(p.given["to"])
	if err != nil {
		p.mistake("to: %v", err)
	}
	return to
}

// parseDestination takes a bare name for a queue's.
func parseDestination(text string) (queues.Destination, error) {
	if !strings.ContainsAny(text, ":/") {
		text = "queue:" + text
	}
	return queues.ParseDestination(text)
}

// destination is the queue or topic in the path.
func (c *call) destination() queues.Destination {
	if name := c.r.PathValue("topic"); name != "" {
		return queues.Topic(name)
	}
	return queues.Queue(c.r.PathValue("queue"))
}
