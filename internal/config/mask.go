package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
)

// mask stands for a secret in a Definition that is shown.
const mask = "***"

var endKeys = []string{"source", "target"}

// secretKeys are the keys of an endpoint's map that hold secrets. As in a URL, a lone user may be a token.
func secretKeys(end map[string]any) []string {
	if end["password"] == nil && end["password_file"] == nil {
		return []string{"password", "token", "user"}
	}
	return []string{"password", "token"}
}

// Masked gives d without its passwords and tokens.
func (d Definition) Masked() Definition {
	return d.withEnds(nil, "", func(_ string, end, _ map[string]any) {
		if before, secret, after := cutSecret(end); secret != "" {
			end["url"] = before + mask + after
		}
		for _, key := range secretKeys(end) {
			if end[key] != nil {
				end[key] = mask
			}
		}
	})
}

// Unmasked gives d with the secrets of its predecessor, which may be nil, where it has
// masks. A secret never goes to another address or user. The error is a Mistakes.
func (d Definition) Unmasked(predecessor Definition) (Definition, error) {
	var mistakes Mistakes
	whole := d.withEnds(predecessor, "", func(key string, end, old map[string]any) {
		same, lacking := recipient(end) == recipient(old), false
		if before, secret, after := cutSecret(end); secret == mask {
			_, secret, _ = cutSecret(old)
			end["url"], lacking = before+secret+after, !same || secret == ""
		}
		for _, key := range secretKeys(end) {
			if end[key] == mask {
				end[key], lacking = old[key], lacking || !same || old[key] == nil
			}
		}
		if lacking {
			mistakes = append(mistakes, Mistake{Path: key, Text: mask + " keeps a stored secret only while the scheme, the user, the hosts, tls and sasl stay the same; write the secret itself"})
		}
	})
	if mistakes != nil {
		return nil, mistakes
	}
	return whole, nil
}

// withEnds gives a copy of d with change applied to its source, its target and those of its routes, each as a map.
// change is also given the same end of another definition, and its key behind the prefix.
func (d Definition) withEnds(other Definition, prefix string, change func(key string, end, others map[string]any)) Definition {
	changed := Definition{}
	maps.Copy(changed, d)
	for _, key := range endKeys {
		end := asMap(d[key])
		change(prefix+key, end, asMap(other[key]))
		if _, isURL := d[key].(string); isURL {
			changed[key] = end["url"]
		} else if end != nil {
			changed[key] = end
		}
	}
	if routes, has := d["routes"].(map[string]any); has && prefix == "" {
		others, _ := other["routes"].(map[string]any)
		routes = maps.Clone(routes)
		for name, route := range routes {
			if keys, is := route.(map[string]any); is {
				otherKeys, _ := others[name].(map[string]any)
				routes[name] = map[string]any(Definition(keys).withEnds(otherKeys, "routes."+name+".", change))
			}
		}
		changed["routes"] = routes
	}
	return changed
}

// asMap copies an endpoint. It gives nil for what cannot be one.
func asMap(end any) map[string]any {
	if url, isURL := end.(string); isURL {
		return map[string]any{"url": url}
	}
	keys, _ := end.(map[string]any)
	return maps.Clone(keys)
}

// cutSecret cuts an endpoint's URL around its password. A user with no password may
// be a token, and so counts as the secret.
func cutSecret(end map[string]any) (before, secret, after string) {
	url, _ := end["url"].(string)
	start, at := strings.Index(url, "://")+len("://"), strings.LastIndex(url, "@")
	if !strings.Contains(url, "://") || at < start {
		return "", "", url
	}
	if user, password, _ := strings.Cut(url[start:at], ":"); password != "" {
		start += len(user) + len(":")
	}
	return url[:start], url[start:at], url[at:]
}

// recipient is the same for two endpoints that log in at the same place, in the same way, as the same user.
func recipient(end map[string]any) string {
	before, _, after := cutSecret(end)
	scheme, rest, _ := strings.Cut(before+after, "://")
	if i := strings.IndexAny(rest, "/?"); i >= 0 {
		rest = rest[:i]
	}
	user := end["user"]
	if slices.Contains(secretKeys(end), "user") {
		user = nil
	}
	return fmt.Sprintf("%q %q %#v %#v %q", scheme, rest, end["provider"], user, transport(end))
}

// transport is what says how a secret travels, in the URL and beside it.
func transport(end map[string]any) (all []string) {
	before, secret, after := cutSecret(end)
	if secret != "" {
		before += "x" // a mask reads like the secret
	}
	e, _ := adapters.ParseEndpoint(before + after) // reading the definition reports it
	for _, name := range []string{"tls", "sasl"} {
		all = append(all, e.Params[name])
		for _, key := range slices.Sorted(maps.Keys(end)) {
			if strings.EqualFold(key, name) {
				all = append(all, fmt.Sprint(name, "=", end[key]))
			}
		}
	}
	return all
}
