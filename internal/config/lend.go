package config

import (
	"maps"
	"slices"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
)

// Providers are the named connections.
func (c Config) Providers() map[string]adapters.Endpoint {
	all := map[string]adapters.Endpoint{}
	for name, e := range c.kept().providers {
		all[name] = e.Endpoint
	}
	return all
}

// Lend gives e the login and certificates that the file has for the same scheme and
// hosts, for the same user and path if it can. A secret that e has yields only to the
// same user's.
func (c Config) Lend(e adapters.Endpoint) adapters.Endpoint {
	lent, best := e, -1
	for _, known := range c.connections() {
		fit := 0
		if known.Login.User == e.Login.User {
			fit += 2
		} else if hasSecret(e) {
			continue
		}
		if known.Path == e.Path {
			fit++
		}
		hasLogin := hasSecret(known) || known.Login.User != "" || known.TLS != (adapters.TLS{}) && !hasSecret(e)
		if fit > best && hasLogin && kit.ProtectsAlike(known, e) &&
			slices.Equal(slices.Sorted(slices.Values(known.Hosts)), slices.Sorted(slices.Values(e.Hosts))) {
			lent.Login, lent.TLS, best = known.Login, known.TLS, fit
		}
	}
	return lent
}

// LacksLogin says whether e is on another host, and has no secret to log in with.
func LacksLogin(e adapters.Endpoint) bool { return len(e.Hosts) > 0 && !hasSecret(e) }

func hasSecret(e adapters.Endpoint) bool {
	return e.Login.Password.IsSet() || e.Login.Token.IsSet() || e.Login.Credentials.IsSet() || e.Login.OAuth.IsSet()
}

func (c Config) connections() (all []adapters.Endpoint) {
	for _, named := range []map[string]adapters.Endpoint{c.Providers(), c.Endpoints} {
		for _, name := range slices.Sorted(maps.Keys(named)) {
			all = append(all, named[name])
		}
	}
	for _, b := range c.Bridges {
		all = append(all, b.Source, b.Target)
	}
	for _, d := range c.Imported {
		all = append(all, d.Target)
	}
	return all
}
