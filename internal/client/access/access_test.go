package access

import (
	"testing"

	"github.com/ferry/ferry/internal/queues"
)

func TestAWildcardReachesAPartOnlyIfItMatchesTheWhole(t *testing.T) {
	u := &User{Role: Client, Receive: []string{"*1", "orders*", "odd~2"}}
	for name, may := range map[string]bool{"shop1": true, "secret~1": false, "orders~1": true, "odd~2": true, "odd": false} {
		if err := u.MayReceive(queues.Queue(name)); (err == nil) != may {
			t.Errorf("%s: %v", name, err)
		}
	}
}
