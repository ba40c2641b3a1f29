package weblogic

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"
)

// maxQuota is the most that stays exact when Ferry reads it as a size.
const maxQuota = 1 << 53

// limits has a quota by its measure, "messages" or "bytes".
type limits map[string]int64

var measures = []struct {
	name   string
	format func(int64) *yaml.Node
}{{"messages", number}, {"bytes", size}}

func (im *importer) quotaLimit(e *element) (int64, bool) {
	n, given := im.limit(e)
	if given && n == 0 {
		im.note(e, "a limit of 0 refuses every message; Ferry has no such quota, so it is left out")
	}
	if !given || n == 0 {
		return 0, false
	}
	return im.within(e, n, 1, maxQuota), true
}

// setLimits writes the quota that a quota element or an agent has.
func (im *importer) setLimits(k *keys, from *element) limits {
	found := limits{}
	for _, measure := range measures {
		if n, given := im.quotaLimit(from.get(measure.name + "-maximum")); given {
			found[measure.name] = n
			k.set("quota."+measure.name, measure.format(n))
		}
	}
	return found
}

var quotaPolicies = map[string]bool{"FIFO": false, "Preemptive": true}

func (im *importer) setQuota(k *keys, quota *element, of *binding) limits {
	im.flag(quota.get("shared"), true)
	if preemptive, _ := choice(&im.report, quota.get("policy"), quotaPolicies); preemptive {
		im.note(quota.get("policy"), "Ferry has no Preemptive policy: senders that wait for room are served in order")
	}
	found := im.setLimits(k, quota)
	if len(found) > 0 && of.kind == "topic" {
		im.note(of.element, "in Ferry a topic's quota holds for each subscription, not for the topic as a whole")
	}
	return found
}

// setThresholds says whether it wrote any. Those that it leaves unread are reported later.
func (im *importer) setThresholds(k *keys, settings layers, quota limits) bool {
	written := false
	for _, measure := range measures {
		highPath, lowPath := "thresholds/"+measure.name+"-high", "thresholds/"+measure.name+"-low"
		high, hasHigh := im.limit(settings.peek(highPath))
		low, hasLow := im.limit(settings.peek(lowPath))
		if !hasHigh {
			if settings.get(highPath); !hasLow {
				settings.get(lowPath)
			}
			continue
		}
		at, whole := settings.get(highPath), quota[measure.name]
		settings.get(lowPath)
		if written {
			im.note(at, "Ferry has one pair of thresholds, and those for messages win over those for bytes")
			continue
		}
		if whole == 0 {
			im.note(at, "thresholds are shares of a quota in Ferry, so they are left out where a destination has no quota of %s", measure.name)
			continue
		}
		highShare, lowShare := share(im.within(at, high, 1, whole), whole), share(low, whole)
		if highShare = max(highShare, leastShare); !hasLow || lowShare >= highShare {
			lowShare = highShare * 3 / 4
			im.note(cmp.Or(settings.peek(lowPath), at), "Ferry needs a low threshold below the high one, so it is set to three quarters of that")
		}
		k.set("thresholds.high", percentage(highShare))
		k.set("thresholds.low", percentage(lowShare))
		written = true
	}
	return written
}

// A share is in millionths.
const leastShare = 1

func share(part, whole int64) int64 {
	return int64(math.Round(float64(min(part, whole)) / float64(whole) * 1e6))
}

func percentage(share int64) *yaml.Node {
	return plain(strconv.FormatFloat(float64(share)/1e4, 'f', -1, 64) + "%")
}

func (im *importer) setFlowControl(k *keys, factory *element) {
	const group = "flow-control-params/"
	if factory == nil || !im.flag(factory.get(group+"flow-control-enabled"), true) {
		return
	}
	read := func(name string, usual, most int64) int64 {
		n, _ := im.count(factory.get(group+name), 1, most)
		return cmp.Or(n, usual)
	}
	slowest, fastest := read("flow-minimum", 50, math.MaxInt32), read("flow-maximum", 500, math.MaxInt32)
	if slowest > fastest {
		slowest = fastest
		im.note(factory.get("flow-control-params"), "flow-minimum is above flow-maximum, so it becomes %d too", fastest)
	}
	k.set("flow_control.min", number(slowest))
	k.set("flow_control.max", number(fastest))
	k.set("flow_control.interval", duration(time.Duration(read("flow-interval", 60, math.MaxInt32))*time.Second))
	k.set("flow_control.steps", number(read("flow-steps", 10, maxFlowSteps)))
}
