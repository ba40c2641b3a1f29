package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/qos"
)

// A bridge whose source is a list or a pattern does not run itself. Each of its matches is a bridge
// of its own, so it keeps its own order and holds up no other.

// MaxMatches is the most sources that one bridge has.
const MaxMatches = 1000

// Sources are those of a bridge that has several.
type Sources struct {
	// Param is the source's parameter that takes each name, or "" for a queue or topic of this instance.
	Param string
	// Names may be patterns, in which "*" stands for any text.
	Names []string
}

// nameParams are the parameters that name one destination on a broker.
var nameParams = []string{"queue", "topic", "stream"}

const sourcePlaceholder = "{source}"

func isPattern(name string) bool { return strings.Contains(name, "*") }

// PatternIn gives the pattern that a source has, if its broker can list names.
func PatternIn(source adapters.Endpoint, byScheme map[string]adapters.Adapter) Sources {
	_, lists := byScheme[source.Scheme].(adapters.Lister)
	if i := slices.IndexFunc(nameParams, func(param string) bool { return isPattern(source.Params[param]) }); lists && i >= 0 {
		return Sources{nameParams[i], []string{source.Params[nameParams[i]]}}
	}
	return Sources{}
}

// HasSources is true of a bridge that runs only as its matches.
func (c Config) HasSources() bool { return len(c.Sources.Names) > 0 }

// HasPattern is true if only the broker can tell all the matches.
func (s Sources) HasPattern() bool { return slices.ContainsFunc(s.Names, isPattern) }

// Plain gives the names that are no patterns.
func (s Sources) Plain() []string { return slices.DeleteFunc(slices.Clone(s.Names), isPattern) }

// Pattern matches the names that any of the patterns does.
func (s Sources) Pattern() *regexp.Regexp {
	var all []string
	for _, name := range s.Names {
		if isPattern(name) {
			all = append(all, strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, ".*"))
		}
	}
	return regexp.MustCompile("^(?:" + strings.ToValidUTF8(strings.Join(all, "|"), "?") + ")$")
}

// Match gives the bridge that takes from one of c's sources.
func (c Config) Match(name string) Config {
	suffix := schema.Route + matchName(name)
	if c.Source.Params = maps.Clone(c.Source.Params); c.Sources.Param == "" {
		c.Source.Path = name
	} else {
		c.Source.Params[c.Sources.Param] = name
	}
	if c.Subscription != "" {
		c.Subscription += suffix
	}
	c.Name, c.Sources, c.IsMatch = c.Name+suffix, Sources{}, true
	return c.WithSourceInTarget()
}

// matchName is part of journals' names, so it must never change.
func matchName(name string) string {
	if routeName.MatchString(name) {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("x%.32s-%x", notInName.ReplaceAllString(name, "_"), sum[:8])
}

var notInName = regexp.MustCompile(`[^\pL\pM\pN._-]`)

// WithSourceInTarget fills in {source} where it names the target's queue, topic or stream.
func (c Config) WithSourceInTarget() Config {
	if c.HasSources() {
		return c
	}
	c.Target.Params = maps.Clone(c.Target.Params)
	for _, param := range nameParams {
		if text, has := c.Target.Params[param]; has {
			c.Target.Params[param] = strings.ReplaceAll(text, sourcePlaceholder, c.sourceName())
		}
	}
	if len(c.Target.Hosts) == 0 {
		c.Target.Path = strings.ReplaceAll(c.Target.Path, sourcePlaceholder, c.sourceName())
	}
	return c
}

// example gives the match of the source's name at this place or, for a pattern, one that it could have.
func (c Config) example(i int) Config {
	return c.Match(strings.ReplaceAll(c.Sources.Names[i], "*", "NAME"))
}

// sourcesMistakes has one mistake of each key, since all matches may have the same.
func (c Config) sourcesMistakes(byScheme map[string]adapters.Adapter) (mistakes []Mistake) {
	refuse := func(broken bool, key, rule string) {
		if broken {
			mistakes = append(mistakes, Mistake{key, errors.New(rule)})
		}
	}
	_, lists := byScheme[c.Source.Scheme].(adapters.Lister)
	create, _ := c.Source.Flag("create") // the adapter reports it
	hasPattern := c.Sources.HasPattern()
	refuse(len(c.Sources.Names) > MaxMatches, "source", fmt.Sprintf("has more than %d names; share them among several bridges", MaxMatches))
	refuse(c.hasRoutes(), "routes", "cannot go with a list or a pattern as the source; bridge those to a queue, and give the routes to a bridge from that")
	refuse(hasPattern && (!lists || !slices.Contains(nameParams, c.Sources.Param)), "source", noPattern)
	refuse(hasPattern && c.Subscription != "", "subscription", "cannot go with a pattern, since another bridge's match might have the same; remove it")
	refuse(hasPattern && create, "source", "create cannot go with a pattern, which matches only what exists; remove it")
	refuse(hasPattern && strings.EqualFold(c.Source.Params["start"], "new"), "source",
		"start cannot be new with a pattern, since the first messages of a new match would be missed; give a time, such as start=2027-01-31T09:00:00Z")
	if len(mistakes) > 0 {
		return mistakes
	}
	for i := range c.Sources.Names {
		for _, m := range c.example(i).Mistakes(byScheme) {
			if !slices.ContainsFunc(mistakes, func(known Mistake) bool { return known.Key == m.Key }) {
				mistakes = append(mistakes, m)
			}
		}
	}
	return mistakes
}

const noPattern = `has a "*", and only a Kafka topic or a JetStream stream that a config gives as a source can be a pattern; write the name in full, or for a source a list like [a, b]`

// checkStar keeps a broker that has no wildcards from creating a queue with a "*" in its name.
func checkStar(e adapters.Endpoint) error {
	if i := slices.IndexFunc(nameParams, func(param string) bool { return isPattern(e.Params[param]) }); i >= 0 {
		return fmt.Errorf("%s %s", nameParams[i], noPattern)
	}
	return nil
}

// Finder asks a broker what a bridge's patterns match. One goroutine uses it.
type Finder struct {
	config  Config
	lister  adapters.Lister
	link    adapters.Link
	catalog adapters.Catalog
}

// NewFinder is for a Config that has a pattern and no mistakes. It does not connect yet.
func NewFinder(c Config, byScheme map[string]adapters.Adapter, instance string) *Finder {
	lister, _ := byScheme[c.Source.Scheme].(adapters.Lister)
	return &Finder{config: c, lister: lister, link: c.link(c.example(0).Source, instance)}
}

// Find gives the names that match, sorted. echoes are those among them that hold the name which the bridge gives another
// at its target. They may be its own copies, and to copy them again would make new names without end.
// former are names that have matched in the past.
func (f *Finder) Find(ctx context.Context, former ...string) (names, echoes []string, err error) {
	err = f.config.timed(ctx, func(ctx context.Context) (err error) {
		if f.catalog == nil {
			catalog, err := f.lister.OpenCatalog(ctx, f.link)
			if err != nil {
				return err
			}
			f.catalog = catalog
		}
		names, err = f.catalog.Names(ctx)
		return err
	})
	if err != nil {
		f.Close()
		return nil, nil, endError{"source", f.config.Source, err}
	}
	pattern := f.config.Sources.Pattern()
	names = slices.DeleteFunc(names, func(name string) bool { return !pattern.MatchString(name) })
	if slices.Sort(names); len(names) <= 3*MaxMatches { // each may have a copy, and that one on the far side
		echoes = f.echoesAmong(names, slices.Concat(names, former, f.config.Sources.Plain()))
	}
	if count := len(names) - len(echoes); count > MaxMatches {
		return nil, nil, fmt.Errorf("%d names match, and the most is %d; share them among several bridges", count, MaxMatches)
	}
	return names, echoes, nil
}

func (f *Finder) echoesAmong(names, originals []string) []string {
	var copies []string
	for _, name := range originals {
		for _, param := range nameParams {
			if template := f.config.Target.Params[param]; template != sourcePlaceholder && strings.Contains(template, sourcePlaceholder) {
				copies = append(copies, strings.ReplaceAll(template, sourcePlaceholder, name))
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.ContainsFunc(copies, func(copied string) bool { return strings.Contains(name, copied) })
	})
}

// Close disconnects.
func (f *Finder) Close() {
	if f.catalog != nil {
		_ = f.catalog.Close() // it has only read
		f.catalog = nil
	}
}

// probeSources connects to each plain name, and to the first that a pattern has. It gives the weakest guarantee.
func (c Config) probeSources(ctx context.Context, byScheme map[string]adapters.Adapter, instance string) (qos.Agreement, error) {
	names := c.Sources.Plain()
	if c.Sources.HasPattern() {
		finder := NewFinder(c, byScheme, instance)
		defer finder.Close()
		found, _, err := finder.Find(ctx)
		if err != nil {
			return qos.Agreement{}, err
		}
		names = append(names, found[:min(1, len(found))]...)
	}
	weakest, err := c.Plan(byScheme)
	for i, name := range names {
		var one qos.Agreement
		if one, err = c.Match(name).Probe(ctx, byScheme, instance); err != nil {
			return one, err
		} else if i == 0 || one.Level > weakest.Level {
			weakest = one
		}
	}
	return weakest, err
}
