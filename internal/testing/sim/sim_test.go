package sim

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/internal/wire/link"
	"github.com/ferry/ferry/qos"
)

var (
	schedules = flag.Int("schedules", 400, "how many seeds TestSchedules runs")
	firstSeed = flag.Uint64("seed", 1, "the first of those, and the one that TestReplay runs")
	allPairs  = flag.Bool("pairs", false, "try every pair of crash points on every route")
	small     = flag.String("small", "", "the small run for TestReplay: its route and crash points, with commas between")
)

func TestMain(m *testing.M) {
	// A panic in any goroutine then shows its labels, which have the command that replays it.
	_ = os.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1")
	// The link's codec makes its channels at the first use, and they must belong to no bubble.
	frame, _ := link.Pack(link.Request{Name: strings.Repeat("x", 4096)}, nil, time.Now())
	_, _, _ = link.Unpack[link.Request](frame, time.Now())
	m.Run()
}

// run plays a schedule, and fails the test if it breaks a promise.
func run(t *testing.T, s *schedule) (w *world) {
	pprof.Do(t.Context(), pprof.Labels("schedule", s.replay()), func(context.Context) {
		synctest.Test(t, func(*testing.T) { w = play(s) })
	})
	if len(w.failures) > 0 {
		t.Errorf("seed %d, %s, %+v:\n%s\n\n%s\n\n%s", s.seed, s.route, s.settings,
			strings.Join(w.faults.story, "\n"), strings.Join(slices.Compact(w.failures), "\n"), s.replay())
	}
	return w
}

// onAllCores does n jobs, or stops at the first failure.
func onAllCores(t *testing.T, n int, job func(int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := int(next.Add(1)); i <= n && !t.Failed(); i = int(next.Add(1)) {
				job(i - 1)
			}
		})
	}
	workers.Wait()
}

func TestSchedules(t *testing.T) {
	var mu sync.Mutex
	seen := map[string]int{}
	onAllCores(t, *schedules, func(i int) {
		w := run(t, newSchedule(*firstSeed+uint64(i)))
		mu.Lock()
		defer mu.Unlock()
		for f, n := range w.faults.struck {
			seen[string(f)] += n
		}
		seen["messages"] += len(w.written)
		seen["messages in doubt"] += int(w.decided.Load())
		if w.toldOfStranger {
			seen["strangers"]++
		}
		if !w.metHazard() {
			seen["lost at "+w.level.String()] += w.lost
			seen["repeated at "+w.level.String()] += w.repeated
		}
	})
	if t.Failed() {
		return
	}
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%9d %s", seen[what], what)
	}
	needed := []string{"messages in doubt", "strangers", "lost at " + qos.AtMostOnce.String(), "repeated at " + qos.DuplicateOkay.String()}
	for _, f := range allFaults {
		needed = append(needed, string(f))
	}
	for _, what := range needed {
		if seen[what] == 0 {
			t.Errorf("the schedules are too few or too gentle to prove anything: none had %q", what)
		}
	}
}

// crashEverywhere adds a crash at each later step in turn, to this depth, and counts the runs.
func crashEverywhere(t *testing.T, r route, earlier []int, depth int) (runs int) {
	for step := slices.Max(append([]int{0}, earlier...)) + 1; depth > 0 && !t.Failed(); step++ {
		crashes := append(slices.Clone(earlier), step)
		if run(t, smallRun(r, crashes...)).faults.struck[crash] < len(crashes) {
			break // the run was over before this step
		}
		runs += 1 + crashEverywhere(t, r, crashes, depth-1)
	}
	return runs
}

func TestEveryCrashPointAndEveryPair(t *testing.T) {
	// Between them these have each of the models' recipes, and the broker at both ends.
	quickPairs := []string{"log-scanned", "ids-own", "marker-transactional", "saf-own"}
	var runs atomic.Int64
	onAllCores(t, len(routes), func(i int) {
		depth := 1
		if *allPairs || slices.Contains(quickPairs, routes[i].String()) {
			depth = 2
		}
		n := crashEverywhere(t, routes[i], nil, depth)
		if runs.Add(int64(n)); n == 0 && !t.Failed() {
			t.Errorf("%s has no crash point", routes[i])
		}
	})
	t.Logf("%d small runs", runs.Load())
}

func TestReplay(t *testing.T) {
	s := newSchedule(*firstSeed)
	if *small != "" {
		words := strings.Split(*small, ",")
		i := slices.IndexFunc(routes, func(r route) bool { return r.String() == words[0] })
		if i < 0 {
			t.Fatalf("there is no route %q; there are %v", words[0], routes)
		}
		s = smallRun(routes[i])
		for _, word := range words[1:] {
			step, err := strconv.Atoi(word)
			if err != nil {
				t.Fatal(err)
			}
			s.crashAt = append(s.crashAt, step)
		}
	}
	if w := run(t, s); !t.Failed() {
		t.Log(fmt.Sprintln(s.route) + strings.Join(w.faults.story, "\n"))
	}
}
