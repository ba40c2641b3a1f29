package httpserver

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
)

// slowToForget stands for a broker that takes its time to remove bookkeeping.
type slowToForget struct {
	adapters.Adapter
	meanwhile func()
}

func (a slowToForget) Forget(ctx context.Context, link adapters.Link) error {
	a.meanwhile()
	return a.Adapter.Forget(ctx, link)
}

func TestAReplayDuringADeleteLosesNoLetter(t *testing.T) {
	var r *rig
	replayed := make(chan int, 1)
	meanwhile := sync.OnceFunc(func() {
		go func() { replayed <- r.do("POST /v1/dead-letters/replay?all").status }()
		time.Sleep(200 * time.Millisecond)
	})
	r = start(t, func(s *setup) {
		s.wrap = func(local adapters.Adapter) adapters.Adapter { return slowToForget{local, meanwhile} }
	})
	r.want(200, "", `POST /v1/bridges {"name":"x","definition":{"source":"queue:a","target":"queue:b","selector":"1 = 2","unmatched":"dead-letter"}}`)
	r.send("a", "1")
	r.await("the letter", func() bool { return r.db.Letters().Messages == 1 })
	r.want(200, `"count":0`, "DELETE /v1/bridges/x")
	if status := <-replayed; status != http.StatusConflict {
		t.Errorf("the replay got %d", status)
	}
	r.want(200, `"body":"1"`, "GET /v1/dead-letters")
}
