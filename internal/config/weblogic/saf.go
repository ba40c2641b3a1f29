package weblogic

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
)

var errorPolicies = map[string]queues.Expiry{
	"Discard": queues.Discard, "Log": queues.Log, "Redirect": queues.Redirect, "Always-Forward": queues.Forward,
}

func (im *importer) addImported(m *module) {
	contexts := indexOf(m.root.all("saf-remote-context"))
	remotes := map[*element]remote{}
	for _, e := range m.root.all("saf-remote-context") {
		r := im.locate(e.use().get("saf-login-context/loginURL"), nil)
		if remotes[e] = im.addProvider(e, r, loginOf(e.peek("saf-login-context"))); r.problem != "" {
			im.skip(e, "not imported: "+r.problem)
		}
	}
	handlings, byTitle := indexOf(m.root.all("saf-error-handling")), indexOf(m.imported)
	agents := map[*element]*element{}
	for _, group := range m.root.all("saf-imported-destinations") {
		agents[group] = im.agentOf(m, group)
	}
	for _, b := range m.imported {
		var k keys
		group := b.parent
		// With no context, WebLogic forwards within the domain.
		reference := group.get("saf-remote-context")
		r, defined := remotes[im.follow(reference, contexts)]
		if reference != nil && !defined {
			r.problem = "its saf-remote-context is not defined"
		}
		im.setTarget(&k, b, im.resolve(r, b.get("remote-jndi-name"), strings.TrimPrefix(b.name, "saf-")))
		settings := layers{b.element, group}
		im.setDelivery(&k, settings)
		handling := im.follow(settings.get("saf-error-handling"), handlings)
		redirects := spelling.Fold(handling.get("policy").value()) == string(queues.Redirect)
		im.setExpiry(&k, handling.get("policy"), errorPolicies, redirects && im.setErrorDestination(&k, handling.get("saf-error-destination"), b, byTitle))
		im.setAgent(&k, agents[group])
		im.setSendTimeout(&k, m.factory)
		if notes := im.notes(b.element); notes != "" {
			k.set("notes", text(notes))
		}
		im.out.saf = append(im.out.saf, entry{name: b.localName, value: k.node(), problem: b.problem})
	}
}

// setTarget also finds b's problem, if it has one.
func (im *importer) setTarget(k *keys, b *binding, target place) {
	k.set("target", target.node())
	c := saf.Defaults()
	c.Name, c.Target = b.localName, target.endpoint()
	if b.problem = cmp.Or(target.problem, firstMistake(c.Mistakes(im.adapters))); b.problem != "" {
		im.note(b.element, "commented out: %s", b.problem)
	}
	if b.name == "saf-topic" {
		im.note(b.element, "clients send to an imported destination as to a queue, %q, although its target is a topic", b.localName)
	}
}

func (im *importer) setDelivery(k *keys, settings layers) {
	if level, given := choice(&im.report, settings[0].get("persistent-qos"), levels); given {
		k.set("qos", plain(level.String()))
	}
	if level, given := choice(&im.report, settings[0].get("non-persistent-qos"), levels); given {
		k.set("non_persistent_qos", plain(level.String()))
	}
	if !im.flag(settings.get("use-saf-time-to-live-default"), false) {
		return
	}
	if ttl := settings.get("time-to-live-default"); ttl == nil {
		k.set("override.ttl", duration(time.Hour))
	} else {
		im.setOptionalSpan(k, "override.ttl", ttl)
	}
}

// agentOf gives the agent that sends for a group of imported destinations, or nil.
func (im *importer) agentOf(m *module, group *element) *element {
	agents := slices.DeleteFunc(im.hostsOf(m, group, im.topology.agents), func(agent *element) bool {
		return spelling.Fold(agent.peek("service-type").value()) == "receivingonly"
	})
	if len(agents) == 0 {
		im.note(group, "is targeted at no SAF agent that sends; Ferry forwards all the same, with an agent's defaults")
		return nil
	}
	if len(agents) > 1 {
		im.note(group, "is targeted at %d SAF agents; the settings are those of the first, %.80q", len(agents), agents[0].title())
	}
	return agents[0]
}

func (im *importer) setAgent(k *keys, agent *element) {
	usual := saf.Defaults().Retry // the same as WebLogic's
	im.delays(k, "retry.base", agent.get("default-retry-delay-base"), agent.get("default-retry-delay-maximum"), time.Millisecond, usual.Base, usual.Max)
	if e := agent.get("default-retry-delay-multiplier"); e != nil {
		k.set("retry.multiplier", plain(strconv.FormatFloat(im.multiplier(e), 'f', -1, 64)))
	}
	im.setCount(k, "window.size", agent.get("window-size"), 1, maxBatch)
	im.setOptionalSpan(k, "window.interval", agent.get("window-interval"))
	if len(im.setLimits(k, agent)) > 0 {
		im.note(agent, "its imported destinations shared its quota; in Ferry each has the whole of it")
	}
	im.setMessageSize(k, agent.get("maximum-message-size"))
}

func (r *report) multiplier(e *element) float64 {
	n, err := strconv.ParseFloat(e.text, 64)
	if err != nil || math.IsNaN(n) {
		r.faults.add(e, "is not a number; write it like 2 or 1.5")
		return 1
	}
	nearest := min(max(n, 1), maxMultiplier)
	if nearest != n {
		r.note(e, "%g is outside what Ferry takes here, so it becomes %g", n, nearest)
	}
	return nearest
}
