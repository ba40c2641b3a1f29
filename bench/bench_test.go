//go:build linux

package bench

import (
	"encoding/base64"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

var (
	messages = flag.Int("messages", 40_000, "how many messages a run moves; fast routes move a multiple")
	size     = flag.Int("size", 1024, "the bytes in a body")
	rounds   = flag.Int("rounds", 3, "how often each contender runs")
	bridges  = flag.Int("bridges", 1, "how many bridges share the messages, in BenchmarkRates and BenchmarkStatus")
	against  = flag.String("against", "", "another ferry binary, which BenchmarkRates runs beside this one")
	plotFile = flag.String("plot", "", "where BenchmarkTargets or BenchmarkOverload writes its chart, as SVG")
)

const (
	mebibyte = 1 << 20
	// numberSize is the start of a body, which holds its number.
	numberSize = 8
	// longestRun ends a wait for a contender that has stalled.
	longestRun = 10 * time.Minute
)

func TestMain(m *testing.M) {
	if flag.Parse(); min(*messages, *rounds, *bridges) < 1 || *size < numberSize {
		log.Fatalf("-messages, -rounds and -bridges must be at least 1, and -size at least %d", numberSize)
	}
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 8 // for the clients that share a Ferry
	defer rabbitpeer.Stop()
	defer activemqpeer.Stop()
	m.Run()
}

// noise is random text, so that compression does not flatter a rate.
var noise = sync.OnceValue(func() string {
	random := make([]byte, 3*mebibyte+*size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random) // it never fails
	return base64.StdEncoding.EncodeToString(random)
})

// body is that of the message with this number.
func body(number int) []byte {
	text := fmt.Appendf(make([]byte, 0, *size), "%0*d", numberSize, number)
	return append(text, noise()[number**size%(4*mebibyte):][:*size-numberSize]...)
}

func numberOf(body []byte) int {
	number, _ := strconv.Atoi(string(body[:min(len(body), numberSize)])) // callers compare the whole body
	return number
}

// await polls until done.
func await(b *testing.B, what string, done func() bool) {
	for began := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > longestRun {
			b.Fatal("gave up waiting for ", what)
		}
	}
}

func column[T any](rows []T, value func(T) float64) (values []float64) {
	for _, row := range rows {
		values = append(values, value(row))
	}
	return values
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func writePlot(b *testing.B, svg string) {
	if *plotFile == "" {
		return
	}
	if err := os.WriteFile(*plotFile, []byte(svg), 0o600); err != nil {
		b.Fatal(err)
	}
}
