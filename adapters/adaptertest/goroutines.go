package adaptertest

import (
	"context"
	"runtime/pprof"
	"strconv"
	"strings"
)

// Goroutines inherit profiler labels. That tells the adapter's from those of
// other tests and of a broker in the same process, which goleak cannot do.

func (r *rig) labelGoroutines() {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("adaptertest", r.link.Name)))
}

func unlabelGoroutines() { pprof.SetGoroutineLabels(context.Background()) }

// hook calls the harness, whose goroutines are its own affair.
func (r *rig) hook(call func()) {
	unlabelGoroutines()
	defer r.labelGoroutines()
	call()
}

// leak gives the stack of a goroutine that the adapter began, or "".
func (r *rig) leak() string {
	var profile strings.Builder
	r.hook(func() { r.must("listing goroutines", pprof.Lookup("goroutine").WriteTo(&profile, 1)) })
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, strconv.Quote(r.link.Name)) {
			return "a goroutine outlives Close:\n" + stack
		}
	}
	return ""
}
