package kafkapeer

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Publish stores n records with these bodies in partition 0, in order.
func (k *Topic) Publish(t testing.TB, n int, body func(i int) []byte) {
	t.Helper()
	k.PublishRecords(t, n, func(i int) *kgo.Record { return &kgo.Record{Value: body(i)} })
}

// PublishRecords stores n records in order, each in the partition that it names.
func (k *Topic) PublishRecords(t testing.TB, n int, record func(i int) *kgo.Record) {
	t.Helper()
	k.PublishWith(t, k.peer.Client, n, record)
}

// PublishWith is PublishRecords through a client from NewClient.
func (k *Topic) PublishWith(t testing.TB, client *kgo.Client, n int, record func(i int) *kgo.Record) {
	t.Helper()
	promise := kgo.AbortingFirstErrPromise(client)
	for i := range n {
		r := record(i)
		r.Topic = k.Name
		client.Produce(t.Context(), r, promise.Promise())
	}
	must(t, client.Flush(t.Context()))
	must(t, promise.Err())
}

// Records gives every committed record, in order within each partition.
func (k *Topic) Records(t testing.TB) (all []*kgo.Record) {
	t.Helper()
	k.Each(t, func(r *kgo.Record) { all = append(all, r) })
	return all
}

// Bodies is Records, with only the values.
func (k *Topic) Bodies(t testing.TB) (all []string) {
	t.Helper()
	k.Each(t, func(r *kgo.Record) { all = append(all, string(r.Value)) })
	return all
}

// Count says how many committed records the topic holds. It reads them all,
// since offsets also count markers and aborted records.
func (k *Topic) Count(t testing.TB) (n int) {
	t.Helper()
	k.Each(t, func(*kgo.Record) { n++ })
	return n
}

// Each is Records for topics too large to hold in memory. It reads up to the ends
// that the partitions have now, so it waits for a transaction that is open.
func (k *Topic) Each(t testing.TB, visit func(*kgo.Record)) {
	t.Helper()
	starts, ends := k.Starts(t), k.Ends(t)
	unread := map[int32]kgo.Offset{}
	for p := range ends {
		if starts[p] < ends[p] {
			unread[int32(p)] = kgo.NewOffset().At(starts[p])
		}
	}
	if len(unread) == 0 {
		return
	}
	// Markers are kept so that the last offset shows.
	client := k.peer.NewClient(t, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{k.Name: unread}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	defer client.Close()
	for reached := map[int32]bool{}; len(reached) < len(unread); {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		fetches := client.PollFetches(ctx)
		cancel()
		must(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if r.Offset < ends[r.Partition] && !r.Attrs.IsControl() {
				visit(r)
			}
			if r.Offset+1 >= ends[r.Partition] {
				reached[r.Partition] = true
			}
		}
	}
}

// Follow gives a function that gives the bodies which have been committed since its last
// call. Unlike Each, it does not wait for a transaction that a fault has left open.
func (k *Topic) Follow(t testing.TB) func() []string {
	reader := sync.OnceValue(func() *kgo.Client {
		return k.NewClient(t, kgo.ConsumeTopics(k.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
			kgo.FetchMaxWait(time.Second))
	})
	read := map[int32]int64{}
	return func() (bodies []string) {
		t.Helper()
		k.awaitMarkers(t)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		for partition, stable := range k.offsets(t, latest, readCommitted) {
			for read[int32(partition)] < stable {
				fetches := reader().PollFetches(ctx)
				must(t, fetches.Err())
				for r := range fetches.RecordsAll() {
					if read[r.Partition] = r.Offset + 1; !r.Attrs.IsControl() {
						bodies = append(bodies, string(r.Value))
					}
				}
			}
		}
		return bodies
	}
}

// awaitMarkers is needed since Kafka confirms a commit before consumers can see it.
func (k *Topic) awaitMarkers(t testing.TB) {
	t.Helper()
	k.peer.onEveryBroker(t, "the commits to "+k.Name, func(ctx context.Context, broker kmsg.Requestor) error {
		answer, err := (&kmsg.ListTransactionsRequest{StateFilters: []string{"PrepareCommit"}, DurationFilterMillis: -1}).RequestWith(ctx, broker)
		if err != nil {
			return err
		}
		for _, transaction := range answer.TransactionStates {
			if strings.HasSuffix(transaction.TransactionalID, k.Name) {
				return errors.New(transaction.TransactionalID + " has yet to write its markers")
			}
		}
		return kerr.ErrorForCode(answer.ErrorCode)
	})
}
