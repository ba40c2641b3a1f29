package weblogic

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/queues"
)

func (im *importer) addDestinations(m *module) {
	if factories := m.root.all("connection-factory"); len(factories) > 0 {
		m.factory = factories[0].use()
		for _, other := range factories[1:] {
			for _, params := range other.use().all("default-delivery-params", "flow-control-params") {
				im.skip(params, "Ferry sets these on destinations, and there the module's first connection factory wins")
			}
		}
	}
	byTitle := indexOf(m.destinations)
	quotaUsers := map[*element]int{}
	for _, b := range m.destinations {
		var k keys
		settings := layers{b.element, im.follow(b.get("template"), m.templates)}
		quota := im.follow(settings.get("quota"), m.quotas)
		if quotaUsers[quota]++; quota != nil && quotaUsers[quota] == 2 && im.flag(quota.peek("shared"), true) {
			im.note(cmp.Or(quota.peek("shared"), quota), "several destinations shared this quota; in Ferry each has the whole of it")
		}
		if im.setThresholds(&k, settings, im.setQuota(&k, quota, b)) {
			im.setFlowControl(&k, m.factory)
		}
		im.setSendTimeout(&k, m.factory)
		sizes := []*element{settings.get("maximum-message-size")}
		for _, server := range im.hostsOf(m, b.element, im.topology.jmsServers) {
			sizes = append(sizes, server.get("maximum-message-size"))
		}
		im.setMessageSize(&k, sizes...)
		im.setOverrides(&k, settings, m.factory)
		im.setFailures(&k, settings, b, byTitle)
		if strings.Contains(b.name, "distributed") {
			im.note(b.element, "becomes the one %s %q; in a cluster, add distribution: distributed to spread it over the members", b.kind, b.localName)
		}
		section := &im.out.queues
		if b.kind == "topic" {
			section = &im.out.topics
		}
		*section = append(*section, entry{name: b.localName, comment: im.notes(b.element), value: k.node()})
	}
}

func (im *importer) setSendTimeout(k *keys, factory *element) {
	im.setSpan(k, "send_timeout", factory.get("default-delivery-params/send-timeout"), time.Millisecond, 0)
}

// setMessageSize writes the least of some limits. The largest int is WebLogic's default.
func (im *importer) setMessageSize(k *keys, limits ...*element) {
	var least int64
	for _, e := range limits {
		if n, given := im.limit(e); given && n < math.MaxInt32 {
			n = im.within(e, n, 1, maxMessageSize)
			least = min(cmp.Or(least, n), n)
		}
	}
	if least > 0 {
		k.set("max_message_size", size(least))
	}
}

// override gives the value that holds, where -1 and No-Delivery leave it to the template.
func (im *importer) override(settings layers, name string) *element {
	path := "delivery-params-overrides/" + name
	settings.get(path)
	var unset *element
	for _, layer := range settings {
		switch e := layer.peek(path); {
		case e == nil:
		case e.text == "-1" || spelling.Fold(e.text) == "nodelivery":
			unset = e
		default:
			if unset != nil {
				im.note(unset, "is read as not set, so the template's value holds")
			}
			return e
		}
	}
	return nil
}

var deliveryModes = map[string]bool{"Persistent": true, "Non-Persistent": false}

// delayOf gives a destination's delay, or else the default of its module's connection factory.
func (im *importer) delayOf(settings layers, factory *element, name string) *element {
	own, usual := im.override(settings, name), factory.get("default-delivery-params/default-"+name)
	if own != nil || usual == nil || usual.text == "0" {
		return own
	}
	im.note(usual, "is set on each destination of this module that has none of its own, and there it holds for every client")
	return usual
}

func (im *importer) setOverrides(k *keys, settings layers, factory *element) {
	im.setOptionalSpan(k, "override.ttl", im.override(settings, "time-to-live"))
	delay := im.delayOf(settings, factory, "time-to-deliver")
	if _, err := strconv.ParseInt(delay.value(), 10, 64); delay != nil && err != nil {
		im.note(delay, "Ferry has a fixed delay but no schedules, so messages are delivered at once")
	} else {
		im.setOptionalSpan(k, "override.delay", delay)
	}
	im.setCount(k, "override.priority", im.override(settings, "priority"), 0, maxPriority)
	if persistent, given := choice(&im.report, im.override(settings, "delivery-mode"), deliveryModes); given {
		k.set("override.persistent", boolean(persistent))
	}
	im.setOptionalSpan(k, "redelivery.delay", im.delayOf(settings, factory, "redelivery-delay"))
}

var expiryPolicies = map[string]queues.Expiry{"Discard": queues.Discard, "Log": queues.Log, "Redirect": queues.Redirect}

func (im *importer) setFailures(k *keys, settings layers, of *binding, among map[string]*binding) {
	const group = "delivery-failure-params/"
	limit := settings.get(group + "redelivery-limit")
	n, isLimited := im.limit(limit)
	if isLimited {
		k.set("redelivery.limit", number(im.within(limit, n, 0, math.MaxInt32)))
	}
	hasErrorQueue := im.setErrorDestination(k, settings.get(group+"error-destination"), of, among)
	if isLimited && !hasErrorQueue {
		im.note(limit, "with no error destination WebLogic deletes a message past the limit; Ferry keeps it as a dead letter")
	}
	im.setExpiry(k, settings.get(group+"expiration-policy"), expiryPolicies, hasErrorQueue)
}

func (im *importer) setErrorDestination(k *keys, reference *element, of *binding, among map[string]*binding) bool {
	switch to := among[reference.value()]; {
	case reference == nil:
	case to == nil:
		im.note(reference, "%.80q is not defined in this module, so it is left out", reference.text)
	case to == of:
		im.note(reference, "%q cannot be its own error destination, so it has none", of.localName)
	case to.kind == "topic":
		im.note(reference, "an error destination is a queue in Ferry, so the topic is left out; name a queue, and bridge that to the topic")
	default:
		k.set("error_destination", text("queue:"+to.localName))
		return true
	}
	return false
}

func (im *importer) setExpiry(k *keys, policy *element, choices map[string]queues.Expiry, hasErrorQueue bool) {
	expiry, given := choice(&im.report, policy, choices)
	if expiry == queues.Redirect && !hasErrorQueue {
		expiry = queues.DeadLetter
		im.note(policy, "where there is no error destination to redirect to, an expired message becomes a dead letter")
	}
	if given {
		k.set("on_expiry", plain(string(expiry)))
	}
}
