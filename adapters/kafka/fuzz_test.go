package kafka

import (
	"bytes"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer/fuzzing"
)

func FuzzBatch(f *testing.F) {
	seed := []*record{{key: []byte("k"), value: []byte("pears"), timestamp: 5, headers: []header{{"a", []byte("1")}, {"b", nil}}}, {}}
	for compression := range int16(5) {
		batch, err := encodeBatch(seed, origin{attributes: compression}, 0)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(batch, true)
	}
	f.Fuzz(func(t *testing.T, data []byte, sealed bool) {
		if sealed && len(data) >= batchHeadEnd {
			data = reseal(bytes.Clone(data))
		}
		var got []*record
		var position int64
		fuzzing.Within(t, maxRecord+2*maxWindow, func() {
			position, _ = readAll(data, func(rec *record) {
				decode(rec)
				if rec.flaw == "" {
					got = append(got, rec)
				}
			})
		})
		if position < int64(len(got)) {
			t.Fatalf("at %d after %d records", position, len(got))
		}
		if len(got) == 0 {
			return
		}
		batch, err := encodeBatch(got, origin{}, 0)
		if err != nil {
			t.Fatal(err)
		}
		var again []*record
		_, err = readAll(batch, func(rec *record) { again = append(again, rec) })
		if diff := diffRecords(got, again); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}
