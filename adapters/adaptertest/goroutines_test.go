package adaptertest

import (
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters"
)

func TestOnlyTheAdaptersGoroutinesCountAsLeaks(t *testing.T) {
	r := &rig{t: t, link: adapters.Link{Name: t.Name()}}
	r.labelGoroutines()
	defer unlabelGoroutines()
	linger := func() { <-t.Context().Done() }
	r.hook(func() { go linger() })
	if leak := r.leak(); leak != "" {
		t.Errorf("the harness's goroutine was counted: %s", leak)
	}
	go linger()
	if leak := r.leak(); !strings.Contains(leak, "outlives Close") {
		t.Errorf("the adapter's goroutine was missed: %q", leak)
	}
}
