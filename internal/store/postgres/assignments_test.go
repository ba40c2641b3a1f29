package postgres_test

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func wantAssignments(t *testing.T, s *postgres.Store, name string, want ...postgres.Assignment) {
	t.Helper()
	if diff := cmp.Diff(want, must(s.Renew(name, long, nil)).Assignments); diff != "" {
		t.Fatal(diff)
	}
}

func TestANameIsTakenOnlyWhileItsMemberIsAlive(t *testing.T) {
	url := pgpeer.URL(t)
	first, second, watcher := member(t, url, "a"), open(t, url, long), open(t, url, long)
	want := func(others ...postgres.Member) {
		t.Helper()
		note := slices.Repeat([]byte{0, 255}, 100)
		others = append([]postgres.Member{{Name: "W", Token: watcher.Token(), Alive: true, Note: note}}, others...)
		got := must(watcher.Renew("W", long, note)).Members
		if diff := cmp.Diff(others, got, cmpopts.IgnoreFields(postgres.Member{}, "Silent")); diff != "" {
			t.Fatal(diff)
		}
		if len(got) > 1 && (got[1].Silent <= got[0].Silent || got[1].Silent > long) {
			t.Errorf("silent for %v and %v", got[0].Silent, got[1].Silent)
		}
	}
	if _, err := second.Renew("a", long, nil); !errors.Is(err, postgres.ErrNameTaken) {
		t.Fatal(err)
	}
	check(watcher.ForgetMember("a"))
	want(postgres.Member{Name: "a", Token: first.Token(), Alive: true})
	must(first.Renew("a", 0, nil))
	want(postgres.Member{Name: "a", Token: first.Token()})
	must(second.Renew("a", long, nil))
	check(first.Leave())
	want(postgres.Member{Name: "a", Token: second.Token(), Alive: true})
	check(second.Leave())
	want(postgres.Member{Name: "a", Token: second.Token(), Left: true})
	check(watcher.ForgetMember("a"))
	want()
}

func TestAAssignmentMovesOnlyFromTheDeadToTheLiving(t *testing.T) {
	url := pgpeer.URL(t)
	a, b, stranger := member(t, url, "a"), member(t, url, "b"), open(t, url, long)
	check(a.AddAssignments())
	check(a.AddAssignments("p", "p"))
	if must(stranger.Claim("p", 0, "")) || must(a.Claim("p", 1, "")) || must(a.Claim("none", 0, "")) || !must(a.Claim("p", 0, "a")) || must(b.Claim("p", 1, "")) {
		t.Fatal("the wrong claim won")
	}
	check(b.AddAssignments("p"))
	check(b.Release("p"))
	wantAssignments(t, b, "b", postgres.Assignment{Name: "p", Epoch: 1, Holder: a.Token(), Member: "a", Pinned: "a"})
	lease := must(a.AcquireUnder("p", "l"))
	_, err := b.AcquireUnder("p", "l")
	wantFenced(t, err)
	check(a.Commit(put(lease, "k")))

	must(a.Renew("a", 0, nil))
	if must(a.Claim("p", 1, "")) || !must(b.Claim("p", 1, "")) {
		t.Fatal("the wrong claim won")
	}
	wantFenced(t, a.Commit(put(lease, "late")))
	lease = must(b.AcquireUnder("p", "l"))
	check(a.Pin("p", "c"))
	check(b.Release("p"))
	wantFenced(t, b.Commit(put(lease, "late")))
	wantAssignments(t, b, "b", postgres.Assignment{Name: "p", Epoch: 3, Member: "b", Pinned: "c"})

	must(b.Claim("p", 3, ""))
	lease = must(b.AcquireUnder("p", "l"))
	check(b.Leave())
	wantFenced(t, b.Commit(put(lease, "late")))
	wantAssignments(t, a, "a", postgres.Assignment{Name: "p", Epoch: 5, Member: "b"})
}

func TestOneOfManyClaimsAndOneOfManyReshapesWins(t *testing.T) {
	url := pgpeer.URL(t)
	var claims, reshapes atomic.Int64
	var wg sync.WaitGroup
	for _, s := range []*postgres.Store{member(t, url, "a"), member(t, url, "b"), member(t, url, "c")} {
		wg.Go(func() {
			for _, assignment := range []string{"p", "q", "r", "s"} {
				if must(s.Reshape(nil, []string{assignment}, nil, nil)) {
					reshapes.Add(1)
				}
				if must(s.Claim(assignment, 0, "")) {
					claims.Add(1)
				}
			}
		})
	}
	if wg.Wait(); claims.Load() != 4 || reshapes.Load() != 4 {
		t.Errorf("%d claims and %d reshapes won, want 4 of each", claims.Load(), reshapes.Load())
	}
}

func TestReshapeIsAllOrNone(t *testing.T) {
	url := pgpeer.URL(t)
	a := member(t, url, "a")
	check(a.AddAssignments("p", "q", "x"))
	must(a.Claim("p", 0, ""))
	must(a.Claim("q", 0, "a"))
	lease := must(a.AcquireUnder("q", "l"))
	from, to := []string{"p", "q"}, []string{"p", "r"}
	empty, discard := []store.Range{store.Prefix("e/"), store.Prefix("m/")}, []store.Range{store.Prefix("d/")}
	check(a.Commit(put(lease, "d/1", "kept")))
	if must(a.Reshape([]string{"p", "none"}, to, empty, discard)) || must(a.Reshape(from, []string{"x"}, empty, discard)) {
		t.Fatal("reshaped the wrong posts")
	}

	finish := stall(t, url, a, lease, "m/1")
	if must(a.Reshape(from, to, discard, nil)) { // and it does not wait
		t.Fatal("reshaped over a key")
	}
	done := make(chan bool)
	go func() { done <- must(a.Reshape(from, to, empty, discard)) }()
	awaitWaiters(t, url, 2)
	if check(finish()); <-done {
		t.Fatal("reshaped over a commit in flight")
	}

	check(a.Commit(store.Change{Lease: lease, Deletes: empty}))
	if !must(a.Reshape(from, to, empty, discard)) || keys(a) != "kept " {
		t.Fatalf("not reshaped, or left %q", keys(a))
	}
	wantFenced(t, a.Commit(put(lease, "late")))
	p, r, x := postgres.Assignment{Name: "p", Epoch: 2, Member: "a"}, postgres.Assignment{Name: "r"}, postgres.Assignment{Name: "x"}
	wantAssignments(t, a, "a", p, r, x)
	check(a.AddAssignments("q"))
	wantAssignments(t, a, "a", p, postgres.Assignment{Name: "q", Epoch: 2}, r, x)
}
