package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
)

func TestTablesShowWhatIsUnknownAndWhatAStateWouldHide(t *testing.T) {
	away := api.Destination{Name: "away", State: api.Unavailable, CountsUnknown: true}
	stopped := api.Bridge{Status: engine.Status{
		Name: "old", State: engine.Stopped, Detail: "stopped", SourceBacklogUnknown: true, Books: engine.Books{Pending: 2},
		Doubt: &engine.DoubtSummary{Why: "no proof", Count: 2}, EarlierWarnings: 3,
	}}
	standInMember(t, map[string]any{"GET /v1/bridges/old": stopped, "GET /v1/status": api.Status{
		Bridges: api.Bridges{Bridges: []api.Bridge{
			{Status: engine.Status{Name: "far", State: engine.Blocked, WaitingFor: "cluster", Detail: "no member", BooksUnknown: true, SourceBacklogUnknown: true}},
			{Status: engine.Status{Name: "twin", State: engine.Stopped, Detail: "stopped", SourceBacklog: 4}, SourceBacklogShared: 4},
			stopped,
		}},
		Queues: api.Queues{Queues: []api.Queue{
			{Destination: away},
			{Destination: api.Destination{Name: "tight", State: api.Full, OutgoingPaused: true}, Backlog: api.Backlog{Messages: 1, Bytes: 1, OldestAge: "1s"}},
		}},
		Topics: api.Topics{Topics: []api.Topic{{Destination: away}}},
	}})
	const want = `BRIDGE  STATE    QOS           FORWARDED  PENDING  AT SOURCE  DETAIL
old     stopped  exactly-once          0        2          ?  stopped; it has 2 messages in doubt: no proof
far     blocked  exactly-once          ?        ?          ?  no member
twin    stopped  exactly-once          0        0          4  stopped

QUEUE  STATE                  MESSAGES  SIZE  IN FLIGHT  CONSUMERS  OLDEST
away   unavailable                   ?  ?             ?          ?  ?
tight  full, outgoing paused         1  1 B           0          0  1s

TOPIC  SUBSCRIPTION  STATE        MESSAGES  SIZE  IN FLIGHT  CONSUMERS  OLDEST
away   ?             unavailable         ?  ?             ?          ?  ?

twin shares 4 messages at its source with another bridge, which counts them too
old needs a decision: ferry bridge start old, then resolve it
no member answers for away, or for a part of it: ferry cluster status
tight is at its quota and paused, so sends wait or fail: ferry queue resume tight
no member answers for topic:away, or for a part of it: ferry cluster status
`
	if diff := cmp.Diff(want, outputOf(t, exitDone, "status")); diff != "" {
		t.Error(diff)
	}
	for line, all := range map[string][]string{
		"bridge show old": {"backlog    not known", "only the log has 3 earlier warnings", "2 messages in doubt"},
		"status --json":   {`"source_backlog": null`, `"forwarded": null`, `"messages": null`, `"subscriptions": null`},
	} {
		for _, words := range all {
			if got := outputOf(t, exitDone, line); !strings.Contains(got, words) {
				t.Errorf("%s has no %s: %s", line, words, got)
			}
		}
	}
}
