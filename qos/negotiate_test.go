package qos_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ferry/ferry/qos"
)

func end(name string, best qos.Level) qos.Caps {
	return qos.Caps{
		Name: name, Best: best, Obstacle: name + " obstacle", Means: name + " means",
		OnceLimits: []string{name + " crash"}, Limits: []string{"shared limit"},
	}
}

func TestTheWeakestPartyDecidesAndNeverInSilence(t *testing.T) {
	levels := []qos.Level{qos.ExactlyOnce, qos.DuplicateOkay, qos.AtMostOnce}
	// By the best of the weaker end, then by the level asked for.
	want := [][]qos.Level{
		{qos.ExactlyOnce, qos.DuplicateOkay, qos.AtMostOnce},
		{qos.DuplicateOkay, qos.DuplicateOkay, qos.AtMostOnce},
		{qos.AtMostOnce, qos.AtMostOnce, qos.AtMostOnce},
	}
	for _, asked := range levels {
		for _, source := range levels {
			for _, target := range levels {
				for _, allow := range []bool{false, true} {
					a, err := qos.Negotiate(asked, allow, end("source", source), end("target", target))
					if a.Level != want[max(source, target)][asked] || (err != nil) != (a.Level != asked && !allow) ||
						a.Take.Level < source || a.HandOver.Level < target || max(a.Take.Level, a.HandOver.Level) != a.Level ||
						a.Take.Means == "" || a.HandOver.Means == "" ||
						strings.Contains(strings.Join(a.Limits, " "), "arrive late") != (a.HandOver.Level != qos.ExactlyOnce) ||
						slices.Contains(a.Limits, "source crash") != (a.Take.Level == qos.ExactlyOnce) {
						t.Errorf("asked %s of %s and %s, degradation %v: %+v, %v", asked, source, target, allow, a, err)
					}
				}
			}
		}
	}
}

func TestAnExactEndStaysExactBesideAWeakerOne(t *testing.T) {
	got, err := qos.Negotiate(qos.ExactlyOnce, true, end("source", qos.AtMostOnce), end("target", qos.ExactlyOnce))
	want := qos.Agreement{
		Level:    qos.AtMostOnce,
		Take:     qos.Hop{Level: qos.AtMostOnce, End: "source", Means: "acknowledged before it is sent"},
		HandOver: qos.Hop{Level: qos.ExactlyOnce, End: "target", Means: "target means"},
		Limits:   []string{"shared limit", "target crash", "the source, source, is at-most-once at best: source obstacle"},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestARefusalGivesEveryObstacleAndTheFix(t *testing.T) {
	_, err := qos.Negotiate(qos.ExactlyOnce, false, end("A", qos.AtMostOnce), end("B", qos.DuplicateOkay))
	const want = "cannot be exactly-once: the source, A, is at-most-once at best: A obstacle. And the target, B, is duplicate-okay at best: B obstacle. " +
		"To run anyway, set qos to at-most-once or turn on allow_degradation"
	if err == nil || err.Error() != want {
		t.Errorf("got: %v", err)
	}
}
