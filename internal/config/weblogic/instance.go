package weblogic

import (
	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
)

// addInstance writes the keys that are about the whole instance.
func (im *importer) addInstance() {
	k := &im.out.instance
	if wanted := im.domain.title(); wanted != "" {
		name := instanceName(wanted)
		if k.set("name", text(name)); name != wanted {
			im.note(im.domain, "Ferry does not take this name for an instance, so it becomes %q", name)
		}
	}
	im.sumQuota("messages-maximum", "quota.messages", number)
	im.sumQuota("bytes-maximum", "quota.bytes", size)

	differs := func(path, webLogics string, ferrys *yaml.Node) {
		value := plain(webLogics)
		value.LineComment = "WebLogic's default; Ferry's is " + ferrys.Value
		k.set("defaults."+path, value)
	}
	queue, imported := queues.Defaults(), saf.Defaults()
	differs("bridges.batch.size", "10", number(int64(engine.Defaults().Batch.Size)))
	differs("saf.window.size", "10", number(int64(imported.Window.Size)))
	differs("saf.non_persistent_qos", "duplicate-okay", plain(imported.NonPersistentQoS.String()))
	for _, kind := range []string{"saf", "queues", "topics"} {
		differs(kind+".on_expiry", string(queues.Discard), plain(string(queue.OnExpiry)))
		differs(kind+".send_timeout", "10ms", duration(queue.SendTimeout))
	}
	im.note(im.domain, "max_message_size: WebLogic's default of 2 GiB is above Ferry's memory budget, so a destination that sets none takes %s",
		humanize.IBytes(uint64(queue.MaxMessageSize)))
	im.note(im.domain, "thresholds: WebLogic has none by default; a destination that sets none has Ferry's, %.0f%% and %.0f%% of its quota",
		100*queue.Thresholds.High, 100*queue.Thresholds.Low)
}

// sumQuota writes a limit for the instance, if all that holds messages has one.
func (im *importer) sumQuota(name, path string, format func(int64) *yaml.Node) {
	var total int64
	var given []*element
	holders := im.domain.all("jms-server", "saf-agent")
	for _, holder := range holders {
		holder.use()
		if n, ok := im.quotaLimit(holder.get(name)); ok {
			total, given = min(total+n, maxQuota), append(given, holder.get(name))
		}
	}
	if len(given) > 0 && len(given) == len(holders) {
		im.out.instance.set(path, format(total))
		return
	}
	im.note(im.domain, "%s: not every JMS server and SAF agent sets %s, and Ferry's is always finite, so its default holds", path, name)
	for _, e := range given {
		im.note(e, "not summed into %s, since another JMS server or SAF agent has no limit", path)
	}
}
