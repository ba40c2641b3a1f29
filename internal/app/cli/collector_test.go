package cli

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

func TestTheMemoryLimitFollowsWhatIsLiveUpToTheBudget(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	const mib, budget = 1 << 20, 256 << 20
	paceCollector(budget)
	for _, c := range []struct{ live, least, most int64 }{
		{100 * mib, 130 * mib, 200 * mib},
		{300 * mib, budget + overhead, budget + overhead},
		{0, smallHeap, 64 * mib},
	} {
		held := make([]byte, c.live)
		for deadline, limit := time.Now().Add(time.Minute), int64(0); limit < c.least || limit > c.most; limit = debug.SetMemoryLimit(-1) {
			if runtime.GC(); time.Now().After(deadline) {
				t.Fatalf("with %d MiB live, the limit is %d MiB", c.live/mib, limit/mib)
			}
		}
		runtime.KeepAlive(held)
	}
}
