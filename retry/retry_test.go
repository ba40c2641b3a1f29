package retry_test

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/retry"
)

func wantDelays(t rapid.TB, policy *retry.Additive, delays ...time.Duration) {
	t.Helper()
	for i, want := range delays {
		if got := policy.NextBackOff(); got > want || got < want-want/10 {
			t.Fatalf("delay %d is %v, want %v less up to a tenth", i, got, want)
		}
	}
}

func TestOneRetryIsImmediateAndTheRestGrowToTheMaximum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seconds := func(name string) time.Duration {
			return time.Duration(rapid.IntRange(0, 100).Draw(t, name)) * time.Second
		}
		policy := retry.Additive{Min: seconds("min"), Increment: seconds("increment"), Max: seconds("max")}
		delays := []time.Duration{0}
		for i := range rapid.IntRange(0, 30).Draw(t, "tries") {
			delays = append(delays, min(policy.Min+time.Duration(i)*policy.Increment, policy.Max))
		}
		wantDelays(t, &policy, delays...)
		policy.Reset()
		wantDelays(t, &policy, delays...)
	})
}

func TestHugeDelaysDoNotOverflow(t *testing.T) {
	const huge = math.MaxInt64
	wantDelays(t, &retry.Additive{Min: time.Second, Increment: huge, Max: huge}, 0, time.Second, huge, huge)
}

func TestBridgesThatFailTogetherReturnApart(t *testing.T) {
	policy := retry.Additive{Min: time.Minute, Max: time.Minute}
	seen := map[time.Duration]bool{}
	for range 20 {
		seen[policy.NextBackOff()] = true
	}
	if len(seen) < 10 {
		t.Errorf("the delays are %v", seen)
	}
}
