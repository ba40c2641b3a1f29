package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/store"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// files are those of a data folder at one moment, as a kill leaves them.
type files map[string][]byte

func filesOf(dir string) files {
	all := files{}
	for _, entry := range must(os.ReadDir(dir)) {
		if !entry.IsDir() && entry.Name() != lockFile {
			all[entry.Name()] = must(os.ReadFile(filepath.Join(dir, entry.Name())))
		}
	}
	return all
}

func (f files) layOut(dir string) {
	check(os.RemoveAll(dir))
	check(os.MkdirAll(dir, 0o700))
	for name, content := range f {
		check(os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
}

const logFile, tallyFile = databaseFile + logEnding, databaseFile + tallyEnding

// killed gives a folder's files after 20 commits of 5 messages, and after 40.
func killed(t *testing.T) (dir string, earlier, last files) {
	dir = t.TempDir()
	s, lease := open(t, dir)
	for i := range 40 {
		if i == 20 {
			earlier = filesOf(dir)
		}
		check(s.Commit(store.Change{Lease: lease, Messages: 5, Puts: []store.Put{{Key: fmt.Sprintf("k%02d", i), Value: []byte("value")}}}))
	}
	last = filesOf(dir)
	check(s.Close())
	return dir, earlier, last
}

func keysIn(dir string) (keys int64) {
	s := must(Open(dir))
	defer s.Close()
	check(s.Scan(store.Range{To: "z"}, func(string, []byte) bool { keys++; return true }))
	return keys
}

func noAudit(*store.DB, bool) (bool, error) { return false, nil }

func TestLostCommitsAreCountedAtAStartAndARepairSavesWhatIsLeft(t *testing.T) {
	for name, c := range map[string]struct {
		spoil       func(earlier, f files)
		lost, saved int64
	}{
		"a changed byte in the log":  {func(e, f files) { f[logFile][len(e[logFile])+100] ^= 1 }, 20, 40},
		"a changed header":           {func(_, f files) { f[logFile][17] ^= 1 }, 41, 40},
		"zeros over the header":      {func(_, f files) { clear(f[logFile][:4096]) }, 41, 40},
		"half a log":                 {func(e, f files) { f[logFile] = f[logFile][:len(e[logFile])+5] }, 20, 20},
		"no log":                     {func(_, f files) { delete(f, logFile) }, 41, 0},
		"an empty database":          {func(_, f files) { f[databaseFile] = nil }, 41, 40},
		"no database":                {func(_, f files) { delete(f, databaseFile) }, 41, 40},
		"a changed byte, no tally":   {func(e, f files) { f[logFile][len(e[logFile])+100] ^= 1; delete(f, tallyFile) }, 19, 40},
		"a changed byte in the last": {func(_, f files) { f[logFile][len(f[logFile])-pageSize/2] ^= 1 }, 1, 40},
	} {
		t.Run(name, func(t *testing.T) {
			dir, earlier, f := killed(t)
			c.spoil(earlier, f)
			f.layOut(dir)
			for range 2 {
				_, err := Open(dir)
				// An empty database also lacks the commits that made its tables, which only the log counts.
				if loss, _ := errors.AsType[LossError](err); loss.Lost.Commits < c.lost || loss.Lost.Commits > c.lost+2 || !strings.Contains(err.Error(), "ferry store repair") {
					t.Fatalf("got %v, want %d lost", err, c.lost)
				} else if f[tallyFile] != nil && loss.Lost.Messages != 5*min(c.lost, 40) {
					t.Errorf("%v, want %d messages", err, 5*min(c.lost, 40))
				}
			}
			if err := Snapshot(t.Context(), dir, filepath.Join(t.TempDir(), "copy"), above(dir, 0)); err == nil {
				t.Error("it was backed up")
			}
			checked := must(Check(t.Context(), dir, noAudit))
			if !bytes.Equal(filesOf(dir)[logFile], f[logFile]) {
				t.Fatal("the log was changed before the repair")
			}
			r := must(Repair(t.Context(), dir, noAudit))
			if got := keysIn(dir); got != c.saved || r.Unrecovered.Messages != 5*(40-c.saved) || r.Unrecovered != checked.Unrecovered {
				t.Errorf("%d were saved, want %d; the check said %+v and the repair %+v", got, c.saved, checked, r)
			}
			if !bytes.Equal(filesOf(r.Kept)[logFile], f[logFile]) {
				t.Error("the old log was not kept")
			}
		})
	}
}

func TestWhatARepairSavesFromTheLogOfAStoreWithNoTallyIsNotCalledGone(t *testing.T) {
	dir := t.TempDir()
	s, _ := open(t, dir)
	exec(t, s, "DELETE FROM entries")
	first := len(filesOf(dir)[logFile])
	for i := range 10 {
		exec(t, s, fmt.Sprintf("INSERT INTO entries VALUES ('k%d', x'00')", i))
	}
	f := filesOf(dir)
	check(s.Close())
	delete(f, tallyFile)
	f[logFile][first+100] ^= 1
	f.layOut(dir)
	if r := must(Repair(t.Context(), dir, noAudit)); r.Lost.Commits != 9 || r.Unrecovered != (Tally{}) || keysIn(dir) != 10 {
		t.Errorf("%+v", r)
	}
}

func TestNoLossIsClaimedAfterAKillAPowerCutACopyOrARestore(t *testing.T) {
	dir, earlier, last := killed(t)
	expect := func(what, dir string, f files, want int64) {
		t.Helper()
		if f != nil {
			f.layOut(dir)
		}
		if got := keysIn(dir); got != want {
			t.Errorf("after %s there are %d keys, want %d", what, got, want)
		}
	}
	with := func(f files, name string, content []byte) files {
		changed := files{name: content}
		for other := range f {
			if other != name {
				changed[other] = f[other]
			}
		}
		return changed
	}
	expect("a kill", dir, last, 40)
	expect("a power cut before the tally was on disk", dir, with(last, tallyFile, earlier[tallyFile]), 40)
	expect("a power cut that tore the tally", dir, with(last, tallyFile, append(bytes.Clone(earlier[tallyFile][:12]), last[tallyFile][12:]...)), 40)
	torn := with(with(last, tallyFile, earlier[tallyFile]), logFile, bytes.Clone(last[logFile]))
	clear(torn[logFile][len(last[logFile])-2*frameSize:][:4096])
	expect("a power cut that tore the last commit", dir, torn, 39)
	expect("a copy", t.TempDir(), last, 40)

	elsewhere := t.TempDir()
	with(earlier, tallyFile, last[tallyFile]).layOut(elsewhere)
	s := must(Open(elsewhere))
	if check(s.Close()); s.Behind() != (Tally{Commits: 20, Messages: 100}) {
		t.Errorf("a copy of a folder in use is behind by %v", s.Behind())
	}

	snapshot := filepath.Join(t.TempDir(), "snapshot")
	check(Snapshot(t.Context(), elsewhere, snapshot, above(dir, 0)))
	last.layOut(dir)
	check(Replace(dir, true, func(f *os.File) error { _, err := f.Write(must(os.ReadFile(snapshot))); return err }))
	expect("a restore", dir, nil, 20)
}

func TestARepairThatWasCutShortIsFinishedByTheNextStart(t *testing.T) {
	dir, _, last := killed(t)
	last[databaseFile+repairedEnding] = filesOf(dir)[databaseFile]
	delete(last, databaseFile)
	last[logFile] = last[logFile][:len(last[logFile])/2]
	if last.layOut(dir); keysIn(dir) != 40 {
		t.Error("the repaired store is not in place")
	}
}

func TestAnErasedSecretIsInNoFileHoweverItsRowWasMoved(t *testing.T) {
	dir := t.TempDir()
	s, lease := open(t, dir)
	exec(t, s, "PRAGMA synchronous = OFF")
	random := rand.New(rand.NewPCG(1, 2))
	churn := func() {
		for range 30 {
			change := store.Change{Lease: lease, Deletes: []store.Range{store.Prefix(fmt.Sprintf("m/%d/", random.IntN(4)))}}
			for range 40 {
				change.Puts = append(change.Puts, store.Put{Key: fmt.Sprintf("m/%d/%d", random.IntN(4), random.Int()), Value: make([]byte, random.IntN(1<<random.IntN(16)))})
			}
			check(s.Commit(change))
		}
	}
	readable := func(secret string) bool {
		for _, content := range filesOf(dir) {
			if bytes.Contains(content, []byte(secret)) {
				return true
			}
		}
		return false
	}
	for i := range 8 {
		churn()
		check(s.Commit(store.Change{Lease: lease, Puts: []store.Put{{Key: fmt.Sprint("secret", i), Value: store.SealSecret(fmt.Appendf(nil, `"swordfish%d"`, i))}}}))
	}
	for i := range 8 {
		churn()
		s.shrinkWhileQuiet()
		secret, change := fmt.Sprint("swordfish", i), store.Change{Lease: lease, Erase: true}
		if key := fmt.Sprint("secret", i); i%2 == 0 {
			change.Deletes = []store.Range{store.Only(key)}
		} else {
			change.Puts = []store.Put{{Key: key, Value: store.SealSecret([]byte(`"another one"`))}}
		}
		if !readable(secret) {
			t.Fatalf("%s was not stored", secret)
		}
		if i < 7 {
			check(s.Commit(change))
		} else { // while a reader keeps the log from being emptied
			check(s.Scan(store.Range{To: "z"}, func(string, []byte) bool { check(s.Commit(change)); return false }))
			s.shrinkWhileQuiet()
		}
		if readable(secret) {
			t.Errorf("%s is still readable", secret)
		}
	}
}

func TestABackupThatAReleaseWithNoTallyHasRestoredIsNotTakenForALoss(t *testing.T) {
	for name, madeByThatRelease := range map[string]bool{"its own backup": true, "a later one": false} {
		t.Run(name, func(t *testing.T) {
			dir, earlier, last := killed(t)
			earlier.layOut(dir)
			if madeByThatRelease {
				s := must(Open(dir))
				exec(t, s, "DELETE FROM entries WHERE rowid = 0")
				check(s.Close())
				check(os.Remove(filepath.Join(dir, tallyFile)))
			}
			snapshot := filepath.Join(t.TempDir(), "snapshot")
			check(Snapshot(t.Context(), dir, snapshot, above(dir, 0)))
			check(ready(snapshot))
			files{databaseFile: must(os.ReadFile(snapshot)), tallyFile: last[tallyFile]}.layOut(dir)

			s, lease := open(t, dir)
			check(s.Commit(store.Change{Lease: lease, Puts: []store.Put{{Key: "new"}}}))
			f := filesOf(dir)
			if check(s.Close()); keysIn(dir) != 21 {
				t.Errorf("there are %d keys", keysIn(dir))
			}
			delete(f, logFile)
			f.layOut(dir)
			if _, err := Open(dir); !errors.As(err, new(LossError)) {
				t.Errorf("without the first log of the new tally: %v", err)
			}
		})
	}
}

func TestADamagedTallyIsNotTakenForTheLossOfEveryCommit(t *testing.T) {
	dir, _, _ := killed(t)
	f := filesOf(dir)
	row := sealed(unsealed[bound](f[tallyFile]).Tally)
	f[databaseFile][bytes.Index(f[databaseFile], row)+len(row)-1] ^= 1
	f.layOut(dir)
	if _, err := Open(dir); !errors.Is(err, store.ErrDamaged) || errors.As(err, new(LossError)) {
		t.Errorf("the start: %v", err)
	}
	if r := must(Repair(t.Context(), dir, noAudit)); r.Fault == "" || r.Lost != (Tally{}) || r.Unrecovered != (Tally{}) || keysIn(dir) != 40 {
		t.Errorf("%+v", r)
	}
}

func TestAFolderThatWasMovedAfterACrashIsCheckedAndRepairedAsAtHome(t *testing.T) {
	_, earlier, f := killed(t)
	f[logFile][len(earlier[logFile])+100] ^= 1
	elsewhere := t.TempDir()
	f.layOut(elsewhere)
	if _, err := Open(elsewhere); !errors.As(err, new(LossError)) {
		t.Errorf("the start: %v", err)
	}
	if r := must(Check(t.Context(), elsewhere, noAudit)); r.Lost != (Tally{Commits: 20, Messages: 100}) {
		t.Errorf("the check: %+v", r)
	}
	if r := must(Repair(t.Context(), elsewhere, noAudit)); r.Unrecovered != (Tally{}) || keysIn(elsewhere) != 40 {
		t.Errorf("the repair left %d keys: %+v", keysIn(elsewhere), r)
	}
}

func TestARepairTakesNoPageFromAnEarlierLog(t *testing.T) {
	dir := t.TempDir()
	s, lease := open(t, dir)
	put := func(key, value string) {
		check(s.Commit(store.Change{Lease: lease, Puts: []store.Put{{Key: key, Value: bytes.Repeat([]byte(value), pageSize/2/len(value))}}}))
	}
	for _, key := range []string{"a", "b", "c", "d"} { // a page each
		put(key, "first")
	}
	s.writing.Lock()
	s.emptyLog()
	s.writing.Unlock()
	put("b", "stale")
	old := filesOf(dir)[logFile]
	put("b", "fresh")
	s.writing.Lock()
	s.emptyLog()
	s.writing.Unlock()
	for i := range 5 {
		put("d", fmt.Sprint("last", i))
	}
	f := filesOf(dir)
	check(s.Close())
	// The disk has dropped one write, so a frame of the earlier log shows through.
	at := logHeaderSize + (bytes.Index(old, []byte("stale"))-logHeaderSize)/frameSize*frameSize
	copy(f[logFile][at:], old[at:at+frameSize])
	f.layOut(dir)
	must(Repair(t.Context(), dir, noAudit))
	s, _ = open(t, dir)
	got := ""
	check(s.Scan(store.Range{To: "z"}, func(_ string, value []byte) bool { got += string(value[:5]) + " "; return true }))
	if got != "first fresh first last4 " {
		t.Errorf("the values are %s", got)
	}
}

func TestALogThatLostItsEndAfterACheckpointCostsNothing(t *testing.T) {
	dir, earlier, f := killed(t)
	f[databaseFile], f[logFile] = filesOf(dir)[databaseFile], earlier[logFile]
	f.layOut(dir)
	if r := must(Repair(t.Context(), dir, noAudit)); r.Unrecovered != (Tally{}) || keysIn(dir) != 40 {
		t.Errorf("the repair left %d keys: %+v", keysIn(dir), r)
	}
}
