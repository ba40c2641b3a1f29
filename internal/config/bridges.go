package config

import (
	"strconv"
	"strings"

	"github.com/ferry/ferry/bridge"
)

// draft is a bridge whose endpoints are yet to be read.
type draft struct {
	bridge.Config
	source, target *node
}

func (l *loader) addBridge(n *node) {
	n = n.over(l.document.bridgeDefaults)
	b := draft{Config: bridge.Defaults()}
	b.Name = n.name
	if bridgeKeys.read(l, n, &b); n.failed {
		return
	}
	ends := map[string]endpoint{"source": l.end(n, "source", b.source), "target": l.end(n, "target", b.target)}
	b.Source, b.Target = ends["source"].Endpoint, ends["target"].Endpoint
	if !ends["source"].failed {
		l.claimSubscription(n, b.Config)
	}
	l.document.Bridges = append(l.document.Bridges, b.Config)

	if n.find("unmatched").failed {
		b.Unmatched = bridge.Drop // or it would be reported as missing too
	}
	for _, mistake := range l.validate(b.Config) {
		if n.find(mistake.Key).failed || followsFromAnother(mistake.Key, n, ends) {
			continue
		}
		for text := range strings.SplitSeq(mistake.Err.Error(), "\n") {
			l.add(place(n, mistake.Key, ends[mistake.Key], l.withoutSecrets(text)))
		}
	}
}

func (l *loader) end(of *node, key string, n *node) endpoint {
	if n == nil {
		l.add(Mistake{of.file, of.line, of.path, "has no " + key + "; add one: " + endpointForm.about})
		return endpoint{failed: true}
	}
	return l.endpoint(n)
}

// followsFromAnother says whether a mistake about key may be only the result of
// a value that could not be read.
func followsFromAnother(key string, n *node, ends map[string]endpoint) bool {
	return ends[key].failed || (key == "reconnect.max" && n.find("reconnect.min").failed)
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
	if key != "" && key != "name" && !strings.HasSuffix(at.path, "."+key) {
		return Mistake{at.file, at.line, n.path + "." + key, text}
	}
	return Mistake{at.file, at.line, at.path, text}
}
