package adaptertest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ferry/ferry/adapters"
)

// cutAtRandom breaks the link again and again, each time after a number of bytes
// that a fixed seed gives. work moves a few messages.
func cutAtRandom(d *driver, work func() error) {
	d.t.Helper()
	const (
		cuts     = 8
		maxBytes = 4000 // a handshake and a recovery, or a few batches
		maxSteps = 50   // in case the cut falls on a connection that is not missed
	)
	random := rand.New(rand.NewPCG(1, uint64(d.level)))
	d.troubled = true
	for cut := range cuts {
		// Every third cut may fall in Open or Recover.
		if cut%3 != 2 {
			d.connect()
		}
		bytes := 1 + random.IntN(maxBytes)
		d.t.Logf("cutting after %d bytes", bytes)
		d.proxy.CutAfter(bytes)
		err := d.tryConnect()
		// An end with several connections may replace them by itself, and give no error.
		mended := func() bool { return !d.proxy.CutIsDue() && d.proxy.Open() > 0 }
		for step := 0; err == nil && step < maxSteps && (step == 0 || !mended()); step++ {
			err = work()
		}
		d.proxy.CutAfter(0)
		d.proxy.Cut()
		d.survive(err)
		d.disconnect()
	}
}

// outrunStragglers recovers on a new connection while the old one's requests are
// held. Unless a lock keeps it out, it does meanwhile before it lets them arrive.
func outrunStragglers(d *driver, meanwhile func()) {
	d.t.Helper()
	d.disconnect()
	if err := d.tryConnect(); err == nil {
		meanwhile()
	} else if !errors.Is(err, adapters.ErrLocked) {
		d.t.Fatalf("beside a connection that lingers, Recover must succeed or wrap ErrLocked; got: %v", err)
	}
	d.proxy.Release()
	d.eventually(func() string {
		if n := d.proxy.Stragglers(); n > 0 {
			return fmt.Sprintf("the broker has not ended %d old connections", n)
		}
		return ""
	})
}

// wantMarks checks the proofs after work whose answers a crash has lost, and
// those given to a copy of the store from before that work.
func wantMarks(d *driver, work func()) {
	d.t.Helper()
	restored := d.stored
	d.forgetful = true
	work()
	newest := d.mark
	endsWithNewest := func(proof adapters.Proof) bool {
		return slices.Index(proof.Marks, newest) == len(proof.Marks)-1 && len(proof.Marks) > 0
	}
	d.crash()
	d.connect()
	if !endsWithNewest(d.proof) && !d.MayDoubt {
		d.t.Errorf("the proof's marks must end with %v: %+v", newest, d.proof)
	}
	d.disconnect()
	d.eventually(func() string {
		e := d.mustOpen(d.link)
		defer d.close(e)
		proof, err := d.recover(e, restored)
		if errors.Is(err, adapters.ErrLocked) {
			return err.Error()
		}
		d.must("Recover", err)
		if !endsWithNewest(proof) && proof.Stranger == "" && !d.MayDoubt {
			d.t.Errorf("a restored store is not shown the mark %v: %+v", newest, proof)
		}
		return ""
	})
}
