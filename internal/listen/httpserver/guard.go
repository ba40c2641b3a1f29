package httpserver

import (
	"errors"
	"net/url"
	"slices"

	"github.com/ferry/ferry/internal/base/effect"
)

const dryRunParam, expectParam = "dry_run", "expect"

// guarded is for a route that can discard, strand or repeat messages. Its answer gives
// the call's terms to the operator's service.
func (r Route) guarded() Route {
	r.Params = append(r.Params, dryRunParam, expectParam)
	return r
}

func (r Route) isGuarded() bool { return slices.Contains(r.Params, expectParam) }

// guard answers a guarded route, or its dry run.
func (c *call) guard(route Route) (answer any, err error) {
	own := url.Values{}
	for name, value := range c.params.given {
		if name != dryRunParam && name != expectParam {
			own.Set(name, value)
		}
	}
	expect, given := c.params.given[expectParam]
	if given && expect == "" { // such as a script's unset variable gives
		c.params.mistake("expect is empty; give it a dry run's token, or leave it out")
	}
	c.terms = effect.Terms{Operation: c.r.Method + " " + c.r.URL.Path + "?" + own.Encode(), DryRun: c.params.flag(dryRunParam, false), Expect: expect}
	if c.params.err != nil {
		return nil, c.params.err
	}
	answer, err = route.answer(c)
	if found, is := errors.AsType[*effect.DryRun](err); is {
		return found.Effect, nil
	}
	return answer, err
}
