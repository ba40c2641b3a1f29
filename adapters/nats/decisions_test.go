package nats

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats-server/v2/server"
)

// Each decision is "harmless", or "harmless", "handled" or "refused" with a reason.
const (
	harmless = "harmless"
	gap      = "handled: what it removes unread is reported as a gap"
	waits    = "handled: a full stream makes the bridge wait, and what it drops unconfirmed is in doubt"
	unset    = "handled: each connection makes its consumer anew, without it"
)

// streamSettings has the decisions at a source and at a target.
var streamSettings = map[string][2]string{
	"name":        {"handled: a stream is known by its name and what it holds", "handled: the same"},
	"description": {harmless, harmless},
	"metadata":    {"handled: it gives the version of the stream's server", "handled: the same"},
	"subjects":    {"refused: where the filter can match nothing", "refused: where the subject is not captured; a message's own is a dead letter"},
	"retention":   {"handled: each kind has its own consumer", "handled: the duplicate window speaks for what is consumed"},
	"max_consumers": {
		"refused: where applications leave no room for Ferry, which needs two on an interest stream", "handled: a recovery can do without a consumer",
	},
	"max_msgs":                {gap, waits},
	"max_bytes":               {gap, "handled: as max_msgs; a message that could never fit is a dead letter"},
	"max_age":                 {gap, waits},
	"max_msgs_per_subject":    {gap, waits},
	"discard":                 {gap, waits},
	"discard_new_per_subject": {harmless, "handled: a message for a subject that stays full is a dead letter"},
	"max_msg_size":            {harmless, "handled: a larger message is a dead letter"},
	"storage":                 {"handled: a stream in memory that starts again is seen to have gone back", "handled: the same"},
	"persist_mode":            {"handled: a stream that has lost its tail is seen to have gone back", "refused: async keeps at-most-once"},
	"num_replicas":            {"handled: the leader has the last word on what a consumer skips", "handled: atomic batches, or one message at a time"},
	"no_ack":                  {harmless, "refused: nothing would be confirmed"},
	"duplicate_window":        {harmless, "handled: ids are read back from the stream, and the window is trusted only while it is open"},
	"placement":               {harmless, harmless},
	"mirror":                  {"handled: one that is made again is waited for", "refused: it has no subjects"},
	"sources":                 {"handled: their subjects count for the filter", "handled: they are other writers"},
	"compression":             {harmless, harmless},
	"first_seq":               {harmless, harmless},
	"subject_transform":       {"handled: the filter is transformed too, or refused where it cannot be", "harmless: no header of exactly-once names a subject"},
	"republish":               {harmless, "handled: one message at a time, with no header that a second stream would obey"},
	"allow_direct":            {"harmless: Ferry asks only the leader", "harmless: the same"},
	"mirror_direct":           {"harmless: Ferry asks only the leader", "harmless: the same"},
	"sealed":                  {harmless, "refused: it takes no messages"},
	"deny_delete":             {harmless, harmless},
	"deny_purge":              {harmless, harmless},
	"allow_rollup_hdrs":       {gap, "handled: no Nats- header of a message is sent"},
	"allow_msg_ttl":           {gap, "handled: no Nats- header of a message is sent"},
	"allow_msg_schedules":     {"harmless: a schedule and what it makes are messages, as for any consumer", "handled: no Nats- header of a message is sent"},
	"subject_delete_marker_ttl": {
		"handled: the server's markers are passed over", "handled: the server is another writer",
	},
	"allow_msg_counter": {"harmless: each total is a message", "refused: it takes only increments"},
	"allow_atomic":      {"handled: Nats-Batch headers are not passed on", "handled: Ferry sends batches"},
	"allow_batched":     {harmless, harmless},
	"consumer_limits":   {"handled: see consumerLimits", "handled: see consumerLimits"},
}

// consumerLimits has the decisions on what a stream imposes on Ferry's consumers.
var consumerLimits = map[string]string{
	"inactive_threshold": "refused: for a durable consumer of an interest stream; any other is kept alive, or made again at the stored position",
	"max_ack_pending":    "handled: the consumer asks for no more",
}

var accountLimits = map[string]string{
	"max_memory":               waits,
	"max_storage":              waits,
	"max_streams":              "handled: create=true gives the server's error",
	"max_consumers":            "handled: as a stream's",
	"max_ack_pending":          "harmless: the pull requests are the bound",
	"memory_max_stream_bytes":  "harmless: it bounds max_bytes",
	"storage_max_stream_bytes": "harmless: it bounds max_bytes",
	"max_bytes_required":       "handled: create=true gives the server's error",
}

var serverLimits = map[string]string{
	"max_request_batch":             "handled: a pull request asks for no more",
	"max_ack_pending":               "harmless: the pull requests are the bound",
	"max_ha_assets":                 "handled: a consumer that cannot be made is an error",
	"max_duplicate_window":          "harmless: it bounds duplicate_window",
	"max_batch_inflight_per_stream": "handled: a refused batch is halved, down to a single message",
	"max_batch_inflight_total":      "handled: the same",
	"max_batch_size":                "handled: the same",
	"max_batch_timeout":             "handled: the same",
	"default_max_consumers":         "handled: as a stream's max_consumers",
}

// consumerSettings has the decisions on Ferry's own consumer, which someone may edit.
var consumerSettings = map[string]string{
	"durable_name":       "handled: Ferry sets it",
	"name":               "handled: Ferry sets it",
	"description":        "handled: Ferry deletes only a consumer that has its own",
	"metadata":           "handled: it names the store and the stream's life",
	"deliver_policy":     "handled: Ferry sets it, and it cannot be edited",
	"opt_start_seq":      "handled: Ferry sets it, and notices a reset",
	"ack_policy":         "handled: Ferry sets it, and it cannot be edited",
	"ack_wait":           "harmless: a redelivery is dropped",
	"backoff":            "harmless: a redelivery is dropped",
	"max_deliver":        "harmless: nothing depends on redelivery",
	"filter_subject":     "handled: an edit ends the connection",
	"filter_subjects":    "handled: an edit ends the connection",
	"headers_only":       "handled: an edit ends the connection before a body is lost",
	"max_ack_pending":    "harmless: it only slows delivery",
	"max_batch":          "handled: a pull request asks for no more, or its refusal ends the connection",
	"max_bytes":          "handled: the same",
	"max_expires":        "handled: a refused pull request ends the connection",
	"max_waiting":        "handled: a refused pull request ends the connection",
	"inactive_threshold": "handled: see consumerLimits",
	"num_replicas":       "harmless: the position is in Ferry's store",
	"mem_storage":        "harmless: the position is in Ferry's store",
	"sample_freq":        harmless,
	"pause_until":        "harmless: it holds messages back, in order",
	"opt_start_time":     unset,
	"replay_policy":      unset,
	"rate_limit_bps":     unset,
	"flow_control":       unset,
	"deliver_subject":    unset,
	"deliver_group":      unset,
	"idle_heartbeat":     unset,
	"direct":             unset,
	"sourcing":           unset,
	"priority_groups":    unset,
	"priority_policy":    unset,
	"priority_timeout":   unset,
}

func TestEverySettingOfTheServerHasADecision(t *testing.T) {
	for end := range 2 {
		decisions := map[string]string{}
		for name, both := range streamSettings {
			decisions[name] = both[end]
		}
		wantDecided[server.StreamConfig](t, decisions)
	}
	wantDecided[server.StreamConsumerLimits](t, consumerLimits)
	wantDecided[server.JetStreamAccountLimits](t, accountLimits)
	wantDecided[server.JSLimitOpts](t, serverLimits)
	wantDecided[server.ConsumerConfig](t, consumerSettings)
}

func wantDecided[Config any](t *testing.T, decisions map[string]string) {
	t.Helper()
	var settings []string
	for field := range reflect.TypeFor[Config]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			settings = append(settings, name)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(settings)), slices.Sorted(maps.Keys(decisions))); diff != "" {
		t.Errorf("%s has other settings (-) than there are decisions (+):\n%s", reflect.TypeFor[Config](), diff)
	}
	form := regexp.MustCompile(`^(harmless|(harmless|handled|refused): .+)$`)
	for name, decision := range decisions {
		if !form.MatchString(decision) {
			t.Errorf("%s: %q is no decision", name, decision)
		}
	}
}
