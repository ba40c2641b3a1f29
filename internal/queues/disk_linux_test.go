package queues

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testpeer/smalldisk"
)

const diskMinFree = 24 << 20

// onSmallDisk is a rig on a real disk, whose topic has so many subscriptions.
func onSmallDisk(t *testing.T, dir string, subscriptions int) (r *rig, stop func()) {
	r = &rig{t: t, ctx: t.Context()}
	s, err := sqlite.OpenDB(filepath.Join(dir, "data"), sqlite.Options{MinFree: diskMinFree})
	r.must(err)
	settings := Defaults()
	settings.SendTimeout, settings.OnExpiry = time.Millisecond, DeadLetter
	options := Options{AutoCreate: true, QueueDefaults: &settings, Destinations: map[Destination]Settings{prices: settings}, Logger: slog.New(slog.DiscardHandler)}
	for i := range subscriptions {
		options.Subscriptions = append(options.Subscriptions, Subscription{Topic: prices.Name, Name: fmt.Sprint(i)})
	}
	r.Broker, err = Open(s, options)
	r.must(err)
	return r, func() { r.must(errors.Join(r.Close(), s.Close())) }
}

// watchDisk fails the test if the disk goes below diskMinFree before stop is called.
func watchDisk(t *testing.T, dir string) (stop func()) {
	stopping := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for last := false; !last; {
			select {
			case <-stopping:
				last = true
			case <-time.After(time.Millisecond):
			}
			if free := smalldisk.Free(t, dir); free < diskMinFree {
				t.Errorf("the disk is down to %d bytes", free)
				return
			}
		}
	})
	return func() { close(stopping); watcher.Wait() }
}

func (r *rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func TestDeadLettersOfSharedBodiesWaitAboveMinFreeAndNoneIsLost(t *testing.T) {
	smalldisk.Run(t, 128<<20, func(dir string) {
		defer watchDisk(t, dir)()
		const subscriptions, messages = 50, 32 // 160 MB of letters
		r, stop := onSmallDisk(t, dir, subscriptions)
		for range messages {
			r.must(r.trySend(prices, message.Message{Body: make([]byte, 100_000), Expires: time.Now().Add(2 * time.Second)}))
		}
		r.eventually("the disk's limit", r.postponing.Load)
		stop()

		r, stop = onSmallDisk(t, dir, subscriptions)
		defer stop()
		remover, err := deadletter.OpenRemover(r.db)
		r.must(err)
		var letters int64
		r.eventually("every letter", func() bool {
			purged, err := remover.Purge(r.ctx, deadletter.Choice{})
			r.must(err)
			letters += purged
			return letters >= subscriptions*messages
		})
		r.equal("letters", int64(subscriptions*messages), letters)
	})
}

func TestSendsOfAnySizeStopAboveMinFree(t *testing.T) {
	smalldisk.Run(t, 128<<20, func(dir string) {
		defer watchDisk(t, dir)()
		r, stop := onSmallDisk(t, dir, 0)
		defer stop()
		for _, c := range []struct{ messages, size int }{{1, 15 << 20}, {100, 9000}, {2000, 10}} {
			batch := make([]message.Message, c.messages)
			for i := range batch {
				batch[i].Body = make([]byte, c.size)
			}
			var senders sync.WaitGroup
			for range 4 {
				senders.Go(func() {
					var err error
					for err == nil {
						err = r.trySend(orders, batch...)
					}
					if !errors.Is(err, ErrFull) || !errors.As(err, new(store.DiskError)) {
						t.Error(err)
					}
				})
			}
			senders.Wait()
			if purged, err := r.Purge(r.ctx, Selection{From: orders}, nil); purged == 0 || err != nil {
				t.Fatalf("%d messages of %d bytes were stored: %v", purged, c.size, err)
			}
			r.eventually("room", func() bool { spare, _ := r.db.Spare(); return spare > 30<<20 })
		}
	})
}

func TestOnADiskThatOthersHaveFilledItStartsPurgesAndDeletes(t *testing.T) {
	smalldisk.Run(t, 160<<20, func(dir string) {
		r, stop := onSmallDisk(t, dir, 0)
		batch := make([]message.Message, 500)
		for i := range batch {
			batch[i].Body = make([]byte, 3000)
		}
		for range 6 {
			for _, to := range []Destination{orders, errs, Queue("third")} {
				r.must(r.trySend(to, batch...))
			}
		}
		smalldisk.Fill(t, dir)
		r.fails(r.trySend(orders, batch[0]), ErrFull, "disk")
		purged, err := r.Purge(r.ctx, Selection{From: orders}, nil)
		r.must(err)
		r.equal("purged while running", int64(3000), purged)
		r.eventually("the reserve", func() bool { return sizeOfReserve(dir) > 0 })
		stop()

		smalldisk.Fill(t, dir)
		r, stop = onSmallDisk(t, dir, 0)
		defer stop()
		r.equal("received", 10, len(r.take(r.consumer(AutoAck, errs, ConsumerOptions{}), 10)))
		purged, err = r.Purge(r.ctx, Selection{From: errs}, nil)
		r.must(err)
		r.equal("purged after a start", int64(2990), purged)
		_, err = r.Delete(Queue("third"), true)
		r.must(err)
		r.eventually("the disk to get its room back", func() bool { return smalldisk.Free(t, dir) > 25<<20 })
	})
}

func sizeOfReserve(dir string) int64 {
	info, err := os.Stat(filepath.Join(dir, "data", "ferry.db-reserve"))
	if err != nil {
		return 0
	}
	return info.Size()
}
