package config

import (
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/wire/selector"
)

// routeKeys are those of a bridge that are about its target.
var routeKeys = section(slices.DeleteFunc(slices.Clone(plainBridgeKeys), func(k key[draft]) bool {
	return slices.Contains([]string{"source", "unmatched", "durable", "subscription", "async", "max_hops"}, k.name)
})...)

// readRoutes adds each route as a bridge of its own, and gives b with them.
func (l *loader) readRoutes(b draft) engine.Config {
	if b.target != nil {
		l.report(b.routes, "a bridge has routes in place of a target; make the target one more route")
	} else if l.isMap(b.routes, "NAME: {target: …}") && len(b.routes.children) == 0 {
		l.report(b.routes, "has none; add one like big: {target: …}, or give the bridge a target")
	}
	var routes []engine.Route
	for _, n := range b.routes.children {
		if err := engine.CheckRouteName(n.name); err != nil {
			l.report(n, "%v", err)
		} else if route, ok := l.readRoute(b.Config, n); ok {
			routes, l.document.Bridges = append(routes, route), append(l.document.Bridges, route.Config)
		}
	}
	b.routes.failed = b.routes.failed || len(routes) < len(b.routes.children)
	return engine.WithRoutes(b.Config, routes...)
}

func (l *loader) readRoute(bridge engine.Config, n *node) (_ engine.Route, ok bool) {
	r := draft{Config: engine.NewRoute(bridge, n.name, l.checks.Adapters)}
	if routeKeys.read(l, n, &r); n.failed {
		return engine.Route{}, false
	}
	ends := map[string]endpoint{"target": l.end(n, "target", r.target)}
	route := engine.Route{Name: n.name, Selector: r.Selector}
	r.Target, r.Selector = ends["target"].Endpoint, ""
	if r.Config = r.WithSourceInTarget(); !ends["target"].failed {
		l.mention(r.target, r.Target)
	}
	route.Config, l.document.secretFiles[r.Name] = r.Config, ends["target"].secretFiles
	if _, err := selector.Parse(route.Selector); err != nil {
		l.refuse(n, "selector", ends, err.Error())
		route.Selector = "" // or the bridge would report it too
	}
	if r.Target.String() == bridge.Source.String() {
		l.refuse(n, "target", ends, "is the same as the bridge's source, so messages would go round for ever")
	}
	for _, mistake := range l.withLevel(r.Config, r.Mistakes(l.checks.Adapters)) {
		// The bridge reports what the route has from it.
		if first, _, _ := strings.Cut(mistake.Key, "."); n.child(first) != nil || first == "qos" {
			l.refuse(n, mistake.Key, ends, mistake.Err.Error())
		}
	}
	return route, true
}
