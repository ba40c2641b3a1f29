package kafka

import (
	"flag"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
)

func TestMain(m *testing.M) {
	// These tests mostly wait. The command line is parsed later, and wins.
	_ = flag.Set("test.parallel", "6")
	defer kafkapeer.Stop()
	m.Run()
}
