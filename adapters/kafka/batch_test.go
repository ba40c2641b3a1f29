package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"runtime"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// readAll gives the records in fetched data, from offset 0 on.
func readAll(data []byte, visit func(*record)) (position int64, err error) {
	var u unpacker
	defer u.close()
	for s := (slice{data: data}); err == nil; {
		var rec record
		var found bool
		if rec, found, err = s.step(&u, &position); found {
			visit(&rec)
		}
	}
	if err == io.EOF { //nolint:errorlint // a wrapped one is a fault
		err = nil
	}
	return position, err
}

// reseal makes a changed batch's length and checksum right again.
func reseal(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-lengthEnd))
	binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[checksumEnd:], castagnoli))
	return batch
}

func drawBatch(t *rapid.T) ([]*record, []byte) {
	all := rapid.SliceOfN(records, 1, 5).Draw(t, "records")
	batch, err := encodeBatch(all, origin{attributes: rapid.Int16Range(0, 4).Draw(t, "compression")}, 0)
	if err != nil {
		t.Fatal(err)
	}
	return all, batch
}

// allocated counts bytes. Its callers are not parallel, so no other test adds to them.
func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestABatchReadsBackAndACutOneIsLeftForLater(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, batch := drawBatch(t)
		var got []*record
		cut := batch[:rapid.IntRange(0, len(batch)-1).Draw(t, "cut")]
		position, err := readAll(slices.Concat(batch, cut), func(rec *record) { got = append(got, rec) })
		if diff := diffRecords(want, got); err != nil || diff != "" || position != int64(len(want)) {
			t.Fatal(err, position, diff)
		}
	})
}

func TestJunkBatchesNeitherPanicNorAllocateWithoutBound(t *testing.T) {
	junk := rapid.OneOf(rapid.SliceOfN(rapid.Byte(), 1, 12), rapid.SampledFrom([][]byte{
		{0x7f, 0xff, 0xff, 0xff}, {0xff, 0xff, 0xff, 0xff}, {0xfe, 0xff, 0xff, 0xff, 0x0f}, writer{}.varint(math.MinInt64), writer{}.varint(math.MaxInt64),
	}))
	rapid.Check(t, func(t *rapid.T) {
		_, whole := drawBatch(t)
		for range 10 {
			batch := slices.Clone(whole)
			copy(batch[rapid.IntRange(0, len(batch)-1).Draw(t, "at"):], junk.Draw(t, "junk"))
			sealed := rapid.IntRange(0, 5).Draw(t, "sealed") > 0
			if sealed {
				reseal(batch)
			}
			var position int64
			records := 0
			size := allocated(func() {
				position, _ = readAll(batch, func(rec *record) {
					if rec.flaw == "" {
						records++
					}
				})
			})
			if position < 0 || size > maxRecord+2*maxWindow {
				t.Fatalf("position %d, after allocating %d bytes", position, size)
			}
			if !sealed && records > 0 && !slices.Equal(batch[checksumAt:], whole[checksumAt:]) {
				t.Fatal("records came from a batch that fails its checksum")
			}
		}
	})
}

func TestClaimedSizesAreNotBelieved(t *testing.T) {
	huge := writer{}.varint(1 << 40)
	headers := writer{}.int8(0).varint(0).varint(0).varint(none).varint(none).varint(1 << 30)
	for name, c := range map[string]struct {
		compression int16
		packed      []byte
	}{
		"a record":       {0, huge},
		"headers":        {0, writer{}.nullable(headers)},
		"a snappy block": {2, binary.AppendUvarint(nil, 1<<31)},
		"a zstd window":  {4, []byte{0x28, 0xb5, 0x2f, 0xfd, 0, 0x98, 1, 0, 0}},
	} {
		batch, err := encodeBatch([]*record{{}}, origin{}, 0)
		must(t, err)
		binary.BigEndian.PutUint16(batch[checksumEnd:], uint16(c.compression))
		batch = reseal(append(batch[:batchHeadEnd], c.packed...))
		var flaw string
		if size := allocated(func() { _, err = readAll(batch, func(rec *record) { flaw = rec.flaw }) }); err != nil || flaw == "" || size > 8<<20 {
			t.Errorf("%s: allocated %d bytes, and gave the flaw %q and the error %v", name, size, flaw, err)
		}
	}
}

func TestABatchThatExpandsIsReadARecordAtATime(t *testing.T) {
	const count = 150 // past maxWindow
	for _, compression := range []int16{1, 4} {
		batch, err := encodeBatch(slices.Repeat([]*record{{value: make([]byte, 1<<20)}}, count), origin{attributes: compression}, 0)
		must(t, err)
		var u unpacker
		var position int64
		s := slice{data: batch}
		size := allocated(func() {
			for found := false; !found; must(t, err) {
				_, found, err = s.step(&u, &position)
			}
		})
		u.close()
		if size > 32<<20 {
			t.Errorf("%s: the first record cost %d bytes", compressions[compression], size)
		}
		position, err = readAll(batch, func(*record) {})
		must(t, err)
		equal(t, "records", count, position)
	}
}

func TestBatchesAreReadAsTheirHeadsSay(t *testing.T) {
	batch, err := encodeBatch([]*record{{timestamp: 5}, {timestamp: 9}}, origin{attributes: appendTimeBit}, 0)
	must(t, err)
	binary.BigEndian.PutUint32(batch[checksumEnd+2:], 6) // compaction has removed offsets 2 to 6
	var stamps []int64
	position, err := readAll(reseal(batch), func(rec *record) { stamps = append(stamps, rec.timestamp) })
	must(t, err)
	equal(t, "position", 7, position)
	equal(t, "times of arrival", []int64{9, 9}, stamps)
}

func TestJunkAnswersNeitherPanicNorAllocateWithoutBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOf(rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte{0, 1, 2, 0x7f, 0xff}))).Draw(t, "answer")
		size := allocated(func() {
			for _, f := range []form{{version: 5}, {version: 8}, {version: 12, flexible: true}} {
				_, _ = readLayout(&reader{rest: data, form: f})
				readSlice(&reader{rest: data, form: f})
				readVerdicts(&reader{rest: data, form: f})
			}
			_, _ = readOffer(&reader{rest: data})
			_ = readPartitionCodes(&reader{rest: data})
		})
		if size > 1<<20 {
			t.Fatalf("allocated %d bytes", size)
		}
	})
}
