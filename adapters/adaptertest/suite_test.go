package adaptertest_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters/adaptertest"
)

// flawVariable gives the model a flaw, in a process that is meant to fail.
const flawVariable = "ADAPTERTEST_FLAW"

func harness(twoPhase bool) adaptertest.Harness {
	flaw := os.Getenv(flawVariable)
	return adaptertest.Harness{Adapter: model{twoPhase, flaw}, New: func(t *testing.T) adaptertest.Fixture {
		fixture := newFixture(t)
		if flaw == "lacks a hook" {
			fixture.Bookkeeping = nil
		}
		return fixture
	}}
}

func TestLogSource(t *testing.T)      { adaptertest.Source(t, harness(false)) }
func TestTwoPhaseSource(t *testing.T) { adaptertest.Source(t, harness(true)) }
func TestTarget(t *testing.T)         { adaptertest.Target(t, harness(false)) }

func TestAFlawedAdapterFails(t *testing.T) {
	for _, c := range []struct{ flaw, test, verdict string }{
		{"lacks a hook", "TestTarget", "needs Bookkeeping"},
		{"locks on opening", "TestTarget/OpeningCreates", "Open created"},
		{"locks on opening", "TestLogSource/OpeningDisturbs", "fenced"},
		{"shows the password", "TestTarget/NoErrorShows", "the password shows"},
		{"ignores the marker", "TestTarget/LandsOnceAcrossCrashes", "arrived twice"},
		{"ignores the marker", "TestTarget/MarksShow", "marks must end with"},
		{"ignores the marker", "TestTwoPhaseSource/TakesOnceAcrossCrashes", "is lost"},
		{"does not fence", "TestTarget/LandsOnceWhenStragglersFollow", "arrived twice"},
		{"shares its marker", "TestTarget/TwoLinks", "in doubt"},
		{"refuses whole batches", "TestTarget/Refusal", "was refused"},
		{"ignores State", "TestLogSource/TakesOnceAcrossCrashes", "arrived twice"},
		{"ignores the byte limit", "TestLogSource/KeepsToTheByteLimit", "Receive gave a message after"},
		{"acknowledges early", "TestTwoPhaseSource/CloseGivesBack.*exactly", "is lost"},
	} {
		t.Run(c.flaw, func(t *testing.T) {
			t.Parallel()
			command := exec.CommandContext(t.Context(), os.Args[0], "-test.run", c.test)
			command.Env = append(os.Environ(), flawVariable+"="+c.flaw)
			if output, err := command.CombinedOutput(); err == nil || !strings.Contains(string(output), c.verdict) {
				t.Errorf("%s must fail with %q; got %v:\n%s", c.test, c.verdict, err, output)
			}
		})
	}
}
