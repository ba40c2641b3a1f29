package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/effect"
)

const dryRunParam, expectParam = "dry_run", "expect"

// guarded is for a route that can discard, strand or repeat messages. Its answer must pass
// the call's gate before it changes anything.
func (r Route) guarded() Route {
	r.Params = append(r.Params, dryRunParam, expectParam)
	return r
}

func (r Route) isGuarded() bool { return slices.Contains(r.Params, expectParam) }

// terms gives a guarded route's own parameters, and the other two.
func (p *params) terms() (own url.Values, dryRun bool, expect string) {
	own = url.Values{}
	for name, value := range p.given {
		if name != dryRunParam && name != expectParam {
			own.Set(name, value)
		}
	}
	expect, given := p.given[expectParam]
	if given && expect == "" { // such as a script's unset variable gives
		p.mistake("expect is empty; give it a dry run's token, or leave it out")
	}
	return own, p.flag(dryRunParam, false), expect
}

// guard answers a guarded route, or its dry run.
func (c *call) guard(route Route) (answer any, err error) {
	own, dryRun, expect := c.params.terms()
	if c.gate, err = effect.NewGate(c.r.Method+" "+c.r.URL.Path+"?"+own.Encode(), dryRun, expect); err != nil || c.params.err != nil {
		return nil, cmp.Or(c.params.err, err)
	}
	if answer, err = route.answer(c); errors.Is(err, effect.ErrDryRun) {
		return c.gate.Found, nil
	}
	return answer, err
}

// guardParts makes a dry run at each part before any acts, so that a refusal changes nothing. It
// gives each part's query, or else the answer. The whole's token is those of its parts.
func (c *call) guardParts(route Route, parts []string, ask func(string, url.Values) (*relayed, error)) (queries []url.Values, ended *relayed, err error) {
	const between, gone = ".", "-"
	if err := c.readParams(route); err != nil {
		return nil, nil, err
	}
	own, dryRun, expect := c.params.terms()
	shown := strings.Split(expect, between)
	if c.params.err != nil {
		return nil, nil, c.params.err
	}
	if expect != "" && len(shown) != len(parts) {
		return nil, nil, effect.ErrToken
	}
	sum, tokens := effect.Effect{Warnings: []string{}}, []string{}
	for i, part := range parts {
		queries = append(queries, maps.Clone(own))
		if expect != "" && shown[i] != gone {
			queries[i].Set(expectParam, shown[i])
		}
		trial := maps.Clone(queries[i])
		trial.Set(dryRunParam, "true")
		if ended, err = ask(part, trial); err != nil || ended.status != http.StatusOK && ended.status != http.StatusNotFound {
			return nil, ended, err
		}
		found := effect.Effect{Expect: gone}
		_ = json.Unmarshal(ended.body, &found) // an orphan's part is gone once it is empty
		if expect != "" && shown[i] == gone && !found.IsNone() {
			return nil, nil, effect.Changed("part %s has messages that the dry run did not show", part)
		}
		sum.Count, sum.Warnings, tokens = sum.Count+found.Count, slices.Compact(append(sum.Warnings, found.Warnings...)), append(tokens, found.Expect)
	}
	switch {
	case !slices.ContainsFunc(tokens, func(token string) bool { return token != gone }):
		return nil, ended, nil
	case dryRun:
		sum.Expect = strings.Join(tokens, between)
		ended, err = answered(sum, nil)
		return nil, ended, err
	}
	return queries, nil, nil
}
