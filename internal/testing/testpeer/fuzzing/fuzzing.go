// Package fuzzing has what the fuzz targets share. Time needs no check here: the
// fuzzer itself fails an input that takes 10 seconds.
package fuzzing

import (
	"runtime/metrics"
	"testing"
)

// slack is far above what a parser allocates whatever its input, and what the
// runtime has yet to count.
const slack = 4 << 20

// Within fails the test if parse allocates more than slack and so many bytes. It
// counts for the whole process, so the test must not be parallel.
func Within(t *testing.T, bytes int, parse func()) {
	t.Helper()
	before := allocated()
	parse()
	if used := allocated() - before; used > uint64(slack+bytes) {
		t.Fatalf("allocated %d bytes, and %d are allowed", used, slack+bytes)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
