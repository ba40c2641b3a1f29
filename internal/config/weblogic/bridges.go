package weblogic

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/engine"
)

func (im *importer) addBridges() {
	ends := im.addEndpoints()
	all := im.domain.all("messaging-bridge")
	for _, e := range all {
		im.names.bridges.reserve(e.title())
	}
	for _, e := range all {
		im.addBridge(e.use(), ends)
	}
}

func (im *importer) addBridge(e *element, ends map[string]bridgeEnd) {
	var k keys
	// b has just what Ferry needs to judge the two ends.
	b := engine.Defaults()
	b.Name = im.name(e, im.names.bridges, e.title(), bridgeName)
	source, target := findEnd(e, "source", ends), findEnd(e, "target", ends)
	b.Source, b.Target = source.endpoint(), target.endpoint()
	k.set("source", text(source.endpointName))
	k.set("target", text(target.endpointName))
	if b.Selector = e.get("selector").value(); b.Selector != "" {
		k.set("selector", text(b.Selector))
	}
	if level, given := choice(&im.report, e.get("quality-of-service"), levels); given {
		b.QoS = level
	}
	k.set("qos", plain(b.QoS.String()))
	b.AllowDegradation, b.Durable = im.flag(e.get("qos-degradation-allowed"), false), im.flag(e.get("durability-enabled"), true)

	problem := cmp.Or(source.problem, target.problem)
	if problem == "" && source.isImported() {
		problem = "source: an imported destination only takes sends"
	}
	if problem = cmp.Or(problem, firstMistake(b.Mistakes(im.adapters))); problem != "" {
		im.note(e, "commented out: %s", problem)
	} else if agreement, err := b.Plan(im.adapters); err != nil {
		b.AllowDegradation = true
		im.note(e, "cannot be %s from a subscription that is not durable, so allow_degradation is turned on and it is %s", b.QoS, agreement.Level)
	}
	if b.AllowDegradation {
		k.set("allow_degradation", boolean(true))
	}
	if !b.Durable {
		k.set("durable", boolean(false))
	} else if problem == "" && source.kind == "topic" {
		im.note(e, "Ferry makes a durable subscription of its own; drain WebLogic's, and then delete it")
	}
	im.setRunning(&k, e, b, problem == "")
	im.setPace(&k, e)
	im.note(cmp.Or(e.get("preserve-msg-property"), e), "Ferry always preserves a message's properties, as with preserve-msg-property true")
	if notes := im.notes(e); notes != "" {
		k.set("notes", text(notes))
	}
	im.out.bridges = append(im.out.bridges, entry{name: b.Name, value: k.node(), problem: problem})
}

func findEnd(e *element, role string, ends map[string]bridgeEnd) bridgeEnd {
	title := e.get(role + "-destination").value()
	end, defined := ends[title]
	switch {
	case title == "":
		return bridgeEnd{nowhere("it has no %s-destination", role), "UNKNOWN"}
	case !defined:
		return bridgeEnd{nowhere("%s: %.80q is not defined", role, title), "UNKNOWN"}
	case end.problem != "":
		end.problem = fmt.Sprintf("%s %.80q: %s", role, title, end.problem)
	}
	return end
}

func (p place) isImported() bool {
	return p.bound != nil && (p.bound.name == "saf-queue" || p.bound.name == "saf-topic")
}

func firstMistake(mistakes []engine.Mistake) string {
	if len(mistakes) == 0 {
		return ""
	}
	return mistakes[0].Error()
}

func (im *importer) setRunning(k *keys, e *element, b engine.Config, usable bool) {
	started := im.flag(e.get("started"), true)
	if e.peek("target") == nil {
		started = false
		im.note(e, "has no target server or cluster, so it never ran: it is written with started: false")
	}
	for _, other := range im.running {
		if why := config.Rivalry(b, other); started && usable && why != "" {
			started = false
			im.note(e, "%s, so it is written with started: false", why)
		}
	}
	if started && usable {
		im.running = append(im.running, b)
	}
	if !started {
		k.set("started", boolean(false))
	}
	if !im.flag(e.get("async-enabled"), true) {
		k.set("async", boolean(false))
	}
}

func (im *importer) setPace(k *keys, e *element) {
	im.setSpan(k, "max_idle", e.get("idle-time-maximum"), time.Second, 1)
	im.setSpan(k, "transaction_timeout", e.get("transaction-timeout"), time.Second, 1)
	usual := engine.Defaults().Reconnect // the same as WebLogic's
	im.delays(k, "reconnect.min", e.get("reconnect-delay-minimum"), e.get("reconnect-delay-maximum"), time.Second, usual.Min, usual.Max)
	im.setSpan(k, "reconnect.increment", e.get("reconnect-delay-increase"), time.Second, 0)
	im.setCount(k, "batch.size", e.get("batch-size"), 1, maxBatch)
	interval := e.get("batch-interval")
	if !im.setOptionalSpan(k, "batch.interval", interval) {
		im.note(cmp.Or(interval, e), "a batch-interval of -1 waits for a full batch; Ferry keeps its batch.interval of 0s, and sends what has arrived")
	}
}
