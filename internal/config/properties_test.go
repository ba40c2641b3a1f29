package config

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/units"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may choose another
	m.Run()
}

// tricky is text that is rich in what variables and URLs give a meaning.
var tricky = rapid.OneOf(rapid.String(), rapid.StringOf(rapid.SampledFrom([]rune(`${}V:-@/?&=%+# 2F`))))

func TestAVariableIsNeverExpandedTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		held, written := tricky.Draw(t, "held"), tricky.Draw(t, "written")
		pieces, err := expand("${V}"+strings.ReplaceAll(written, "${", "$${"), func(string) (string, bool) { return held, true })
		if got := verbatim(pieces); err != nil || got != held+written {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestAVariableInALoginOrParameterMayHoldAnything(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		held := map[string]string{"U": tricky.Draw(t, "user"), "P": tricky.Draw(t, "password"), "Q": tricky.Draw(t, "queue"), "H": "a,b:1", "MORE": "x=1&y=2"}
		pieces, err := expand("amqp://${U}:${P}@${H}/v?queue=${Q}&${MORE}", func(name string) (string, bool) { return held[name], true })
		if err != nil {
			t.Fatal(err)
		}
		e, err := adapters.ParseEndpoint(asURL(pieces))
		password, _ := e.Login.Password.Reveal()
		if err != nil || e.Login.User != held["U"] || password != held["P"] || e.Params["queue"] != held["Q"] || len(e.Params) != 3 || len(e.Hosts) != 2 {
			t.Fatalf("got %v as %q with %q, %v", e, e.Login.User, password, err)
		}
	})
}

func TestDurationsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Min(0).Draw(t, "duration"))
		const day = 24 * time.Hour
		for _, s := range []string{want.String(), fmt.Sprintf("%dd %v", want/day, want%day)} {
			if got, err := units.ParseDuration(s); err != nil || got != want {
				t.Fatalf("%q gives %v, %v", s, got, err)
			}
		}
	})
}

func TestSizesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(0, 1<<22).Draw(t, "n")
		for unit, factor := range map[string]int64{"": 1, "B": 1, " kB": 1e3, "KiB": 1 << 10, "mib": 1 << 20, " GB": 1e9, "Ti": 1 << 40} {
			if got, err := units.ParseSize(fmt.Sprint(n, unit)); err != nil || got != n*factor {
				t.Fatalf("%d%s gives %v, %v", n, unit, got, err)
			}
		}
	})
}

func TestAmbiguousNumbersAreRefused(t *testing.T) {
	for _, s := range []string{"", "1,5 GB", "1.500", "-1", "1 000", "9EiB", "4 MiBs"} {
		if n, err := units.ParseSize(s); err == nil {
			t.Errorf("the size %q gives %d", s, n)
		}
	}
	for _, s := range []string{"", "60", "0.5", "-1s", "1 5s", "1,5s", "d", "1h30", "106752d"} {
		if d, err := units.ParseDuration(s); err == nil {
			t.Errorf("the duration %q gives %v", s, d)
		}
	}
}
