package instance

import (
	"net/http"
	"sync/atomic"
	"time"
)

// requests counts those that may be storing messages.
type requests struct{ open atomic.Int64 }

func (rs *requests) counting(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			rs.open.Add(1)
			defer rs.open.Add(-1)
		}
		next.ServeHTTP(w, r)
	})
}

// await lets the sends that were admitted reach the disk, where a drain finds them.
// It gives up in the end, since a slow client must not use up the drain's time.
func (rs *requests) await(limit time.Duration) {
	for end := time.Now().Add(limit); rs.open.Load() > 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}
