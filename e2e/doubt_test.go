//go:build linux

package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// doubt is a bridge that holds, because the witness of some messages is gone.
type doubt struct {
	*ferry
	source, target *end
	// sure were answered, landed arrived unanswered, and later were never sent.
	sure, landed, later []string
}

func leaveInDoubt(t *testing.T, answered int) doubt {
	d := doubt{source: limits.open(t), target: classic.open(t)}
	d.ferry = startFerry(t, d.source, d.target)
	d.source.publish(answered)
	d.awaitSettled(answered)
	d.target.proxy.HoldAnswers()
	// As many as Ferry sends without an answer, even one to a batch.
	const unanswered = 3
	d.source.publish(unanswered)
	await(t, "messages to arrive unanswered", func() bool { return d.target.count() == answered+unanswered })
	d.kill()
	d.target.proxy.Cut()
	d.source.publish(10)
	all := d.source.published
	d.sure, d.landed, d.later = all[:answered], all[answered:answered+unanswered], all[answered+unanswered:]

	b := rabbitpeer.Shared(t, rabbitpeer.V3)
	for queue := range strings.FieldsSeq(b.Ctl(t, "list_queues", "name")) {
		if strings.HasPrefix(queue, "ferry."+d.name+".") {
			b.DeleteQueue(t, queue)
		}
	}
	for range 2 {
		d.kill() // the second time, to show that the doubt outlives a restart
		d.start()
		if s := d.awaitState("in-doubt", "3 messages"); s.Forwarded != answered || s.WaitingFor != "operator" {
			t.Fatalf("want %d forwarded, and a wait for the operator", answered)
		}
	}
	if listed := d.command(0, "bridge", "resolve", theBridge); !hasAll(listed, strconv.Itoa(unanswered), "--resend", "--skip") {
		t.Error("ferry bridge resolve does not say what is in doubt, and what to do")
	}
	if got := d.target.count(); got != answered+unanswered {
		t.Fatalf("the target has %d messages, so the bridge did not hold", got)
	}
	return d
}

func TestDoubtHoldsUntilResendRepeatsIt(t *testing.T) {
	t.Parallel()
	d := leaveInDoubt(t, 100)
	d.command(0, "bridge", "resolve", theBridge, "--resend")
	if s := d.awaitSettled(len(d.source.published)); s.Forwarded != len(d.source.published) {
		t.Error("not all were forwarded")
	}
	d.target.expect(slices.Concat(d.sure, d.landed, d.landed, d.later))
}

func TestDoubtHoldsUntilSkipMakesDeadLetters(t *testing.T) {
	t.Parallel()
	leaveInDoubt(t, 100).expectSkipToSettle()
}

func TestVeryFirstBatchIsInDoubtWithoutItsWitness(t *testing.T) {
	t.Parallel()
	leaveInDoubt(t, 0).expectSkipToSettle()
}

func (d doubt) expectSkipToSettle() {
	d.command(0, "bridge", "resolve", theBridge, "--skip")
	d.awaitSettled(len(d.source.published))
	d.target.expect(d.source.published)
	var kept []string
	for _, letter := range d.deadLetters() {
		if kept = append(kept, letter.Message.Body); letter.Reason != "in-doubt" {
			d.t.Errorf("the reason is %q", letter.Reason)
		}
	}
	if !slices.Equal(kept, d.landed) {
		d.t.Errorf("dead letters: %+v", compare(d.landed, kept))
	}
}
