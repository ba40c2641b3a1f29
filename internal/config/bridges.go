package config

import (
	"strconv"
	"strings"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/wire/transform"
)

// draft is a bridge whose endpoints are yet to be read.
type draft struct {
	engine.Config
	source, target, routes *node
	placement              assignment.Placement
}

func (l *loader) addBridge(n *node) {
	l.document.written[n.name] = n
	l.addMergedBridge(n.over(l.document.bridgeDefaults))
}

func (l *loader) addMergedBridge(n *node) {
	b := draft{Config: engine.Defaults()}
	b.Name = n.name
	if bridgeKeys.read(l, n, &b); n.failed {
		return
	}
	ends := map[string]endpoint{"source": l.end(n, "source", b.source)}
	if b.Source, b.Sources = ends["source"].Endpoint, ends["source"].sources; !b.HasSources() {
		b.Sources = engine.PatternIn(b.Source, l.checks.Adapters)
	}
	if b.routes == nil {
		ends["target"] = l.end(n, "target", b.target)
		b.Target = ends["target"].Endpoint
		b.Config = b.WithSourceInTarget()
	} else {
		b.Config = l.readRoutes(b)
	}
	l.document.secretFiles[b.Name] = ends["source"].secretFiles + ends["target"].secretFiles
	for _, one := range l.readers(b, ends) {
		if !ends["source"].failed {
			l.claimSource(n, one)
		}
		if d, isLocal := Local(one.Source); isLocal && l.document.Broker.Destinations[d].SendOnly {
			l.refuse(n, "source", ends, "is an imported destination, which only takes sends; take from a queue, or give the imported destination this target")
		}
	}
	l.document.Bridges = append(l.document.Bridges, b.Config)
	l.place(n, assignment.OfBridge(b.Name), b.placement)

	if n.find("unmatched").failed {
		b.Unmatched = engine.Drop // or it would be reported as missing too
	}
	for _, mistake := range l.withLevel(b.Config, b.Mistakes(l.checks.Adapters)) {
		l.refuse(n, mistake.Key, ends, mistake.Err.Error())
	}
}

// readers gives b, or its matches as far as they are known, and mentions their ends.
func (l *loader) readers(b draft, ends map[string]endpoint) (all []engine.Config) {
	for _, name := range b.Sources.Plain() {
		all = append(all, b.Match(name))
	}
	if !b.HasSources() {
		all = append(all, b.Config)
	}
	if b.Sources.HasPattern() && b.target != nil && !ends["target"].failed && !transform.HasPlaceholders(b.Target.Path) {
		l.mention(b.target, b.Target)
	}
	for _, one := range all {
		if !ends["source"].failed {
			l.mention(b.source, one.Source)
		}
		if b.target != nil && !ends["target"].failed {
			l.mention(b.target, one.Target)
		}
	}
	return all
}

// withLevel adds a level that is out of reach to b's mistakes, if that is asked for.
func (l *loader) withLevel(b engine.Config, mistakes []engine.Mistake) []engine.Mistake {
	if l.checks.Levels && len(mistakes) == 0 {
		if _, err := b.Plan(l.checks.Adapters); err != nil {
			return []engine.Mistake{{Key: "qos", Err: err}}
		}
	}
	return mistakes
}

func (l *loader) end(of *node, key string, n *node) endpoint {
	if n == nil {
		path := of.path
		if of.supplied { // a form has a field for it
			path += "." + key
		}
		l.add(Mistake{of.file, of.line, path, "has no " + key + "; add one: " + endpointForm.about})
		return endpoint{failed: true}
	}
	e := l.endpoint(n)
	if key != "source" && len(e.sources.Names) > 0 {
		l.report(n, "is a list, which only a source can be; for several targets, give the bridge routes")
		e.failed = true
	}
	return e
}

// dependsOn has, for a key, the other key that its range depends on.
var dependsOn = map[string]string{
	"reconnect.max": "reconnect.min", "retry.max": "retry.base", "thresholds.low": "thresholds.high",
	"flow_control.min": "flow_control.max", "on_expiry": "error_destination",
}

// refuse reports a problem that another package has with a key of n, unless that
// may be only the result of a value that could not be read.
func (l *loader) refuse(n *node, key string, ends map[string]endpoint, problem string) {
	if n.find(key).failed || ends[key].failed || n.find(dependsOn[key]).failed {
		return
	}
	for text := range strings.SplitSeq(problem, "\n") {
		l.add(place(n, key, ends[key], l.withoutSecrets(text)))
	}
}

// place puts a mistake at its key, or as near as the file has one. If it begins
// with a parameter of e or quotes one, it goes to that parameter.
func place(n *node, key string, e endpoint, text string) Mistake {
	first, _, _ := strings.Cut(text, " ")
	cited, _ := strconv.Unquote(quoted.FindString(text))
	for _, name := range []string{first, cited} {
		if at := e.written[name]; at != nil {
			return Mistake{at.file, at.line, at.path, text}
		}
	}
	at := n.find(key)
	if key != "" && (key != "name" || n.supplied) && !strings.HasSuffix(at.path, "."+key) {
		return Mistake{at.file, at.line, n.path + "." + key, text}
	}
	return Mistake{at.file, at.line, at.path, text}
}
