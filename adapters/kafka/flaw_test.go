package kafka

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
)

// takeFlaws gives each body, or "!" for a message that is set aside, and the details of those.
func takeFlaws(all []message.Message) (bodies, details []string) {
	for i := range all {
		body := string(all[i].Body)
		if flaw, detail := adapters.TakeFlaw(&all[i]); flaw == adapters.Unreadable {
			body, details = "!", append(details, detail)
		}
		bodies = append(bodies, body)
	}
	return bodies, details
}

func TestARecordPastFerrysLimitsIsSetAsideAndHoldsUpNoOther(t *testing.T) {
	peer := best(t)
	for words, bad := range map[string]*kgo.Record{
		"Ferry's limit is 67108864": {Value: make([]byte, maxRecord)},
		"more than 65536 headers":   {Headers: slices.Repeat([]kgo.RecordHeader{{Key: "h"}}, maxHeaders+1)},
	} {
		topic := peer.NewTopicOn(t, []int32{0})
		records := []*kgo.Record{kgo.StringRecord("before"), bad, kgo.StringRecord("after")}
		packer := peer.NewClient(t, kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(80<<20), kgo.ManualFlushing())
		topic.PublishWith(t, packer, len(records), func(i int) *kgo.Record { return records[i] })
		k := newTaker(t, topic.URL())
		k.connect()
		all := k.take(len(records))
		bodies, details := takeFlaws(all)
		equal(t, "taken", []string{"before", "!", "after"}, bodies)
		mentions(t, details[0], topic.Name, "partition 0", "offset 1", words)
		equal(t, "the letter has its bytes", true, len(all[1].Body) > 1000)
	}
}

// batchAt has a record for each letter.
func batchAt(t *testing.T, offset uint64, letters string, from origin) []byte {
	var records []*record
	for _, letter := range letters {
		records = append(records, &record{key: make([]byte, 4), value: []byte{byte(letter)}})
	}
	batch, err := encodeBatch(records, from, 0)
	must(t, err)
	binary.BigEndian.PutUint64(batch, offset)
	return batch
}

// damagedLog has a broker answer each fetch with its batches, from the one that holds the offset on.
func damagedLog(t *testing.T, abortedAtStart bool, batches ...[]byte) *taker {
	peer := kafkapeer.Start(t, kafkapeer.Options{Brokers: 1})
	fake := peer.Fake(t)
	fake.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		offset, left := req.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset, batches
		for len(left) > 1 && int64(binary.BigEndian.Uint64(left[1])) <= offset {
			left = left[1:]
		}
		part := kmsg.NewFetchResponseTopicPartition()
		if part.RecordBatches = slices.Concat(left...); abortedAtStart && offset == 0 {
			part.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{{}}
		}
		answer := req.ResponseKind().(*kmsg.FetchResponse)
		answer.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{part}}}
		return answer, nil, true
	})
	k := newTaker(t, peer.NewTopic(t, 1).URL())
	k.connect()
	return k
}

func TestABrokenBatchIsSetAsideWholeAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	const deltaAt, countAt = checksumEnd + 2, batchHeadEnd - 4
	for name, c := range map[string]struct {
		damage func([]byte)
		words  string
	}{
		"a record":        {func(b []byte) { b[len(b)-2]++ }, "offsets 1 to 2: the record batch does not match its checksum"},
		"its last offset": {func(b []byte) { b[deltaAt] = 0x70 }, "offsets 1 to 2"},
		"its count":       {func(b []byte) { b[countAt] = 0x70 }, "offsets 1 to 2"},
		"its compression": {func(b []byte) { b[checksumEnd+1] = 7; reseal(b) }, "compression 7 is unknown"},
		"its packing":     {func(b []byte) { b[checksumEnd+1] = 1; reseal(b) }, "cannot be unpacked"},
		"an old format":   {func(b []byte) { b[checksumAt-1], b[lengthAt-1] = 1, 2 }, "before Kafka 0.11"},
	} {
		t.Run(name, func(t *testing.T) {
			broken := batchAt(t, 1, "bc", origin{})
			c.damage(broken)
			all := damagedLog(t, false, batchAt(t, 0, "a", origin{}), broken, batchAt(t, 3, "d", origin{})).take(3)
			bodies, details := takeFlaws(all)
			equal(t, "taken", []string{"a", "!", "d"}, bodies)
			mentions(t, details[0], "partition 0", c.words)
			equal(t, "the letter's body", broken, all[1].Body)
		})
	}
}

func TestABrokenMarkerAbortsNoLaterTransaction(t *testing.T) {
	t.Parallel()
	inTransaction := origin{attributes: transactionalBit}
	marker := batchAt(t, 1, "m", origin{attributes: transactionalBit | controlBit})
	marker[len(marker)-2]++
	bodies, _ := takeFlaws(damagedLog(t, true, batchAt(t, 0, "a", inTransaction), marker, batchAt(t, 2, "b", inTransaction)).take(2))
	equal(t, "taken", []string{"!", "b"}, bodies)
}

func TestABatchOfUnknownLengthNamesItsPlace(t *testing.T) {
	t.Parallel()
	long := batchAt(t, 0, "a", origin{})
	long[lengthAt] = 0x70
	_, err := damagedLog(t, false, long).receive()
	mentions(t, fmt.Sprint(err), "broker 127.0.0.1", "partition 0, offset 0: the record batch is shorter than it claims", "kafka-delete-records")
}
