package nats

import (
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

// version is that of a server: major, minor and patch.
type version [3]int

var (
	// oldest is the first that passes Ferry's tests. 2.10.18 leaves acks unanswered, and
	// its duplicate window cannot tell a consumed message from a refused one.
	oldest = version{2, 10, 27}
	// From cleanMirrors on, a mirror ignores the Nats-Expected headers of what it copies.
	cleanMirrors = version{2, 11, 8}
	// earlyChecks brought atomic publish. From then on a replicated stream checks a
	// publish before it notes its id.
	earlyChecks = version{2, 12}
)

func parseVersion(text string) (v version) {
	_, _ = fmt.Sscanf(text, "%d.%d.%d", &v[0], &v[1], &v[2]) // what is missing counts as old
	return v
}

func (v version) before(other version) bool { return slices.Compare(v[:], other[:]) < 0 }

// versionOf is that of the stream's leader, which a leaf node or an upgrade can make
// differ from the connected server's. Those that do not say are 2.10 if they give
// their clock, and are then taken for the oldest that serves.
func versionOf(info *jetstream.StreamInfo) version {
	if text := info.Config.Metadata["_nats.ver"]; text != "" {
		return parseVersion(text)
	}
	if info.TimeStamp.IsZero() {
		return version{}
	}
	return oldest
}

func tooOld(server string) error {
	return adapters.Unfit("%s is too old for Ferry's use of JetStream; upgrade nats-server to %d.%d.%d or later", server, oldest[0], oldest[1], oldest[2])
}
