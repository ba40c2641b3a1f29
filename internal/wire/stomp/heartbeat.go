package stomp

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// HeartBeat is the longest silence that one side keeps to, and the longest that
// it expects of the other. Zero is no heart-beats that way.
type HeartBeat struct{ Send, Expect time.Duration }

// ParseHeartBeat reads a heart-beat header. An empty one asks for none.
func ParseHeartBeat(header string) (HeartBeat, error) {
	if header == "" {
		return HeartBeat{}, nil
	}
	first, second, _ := strings.Cut(header, ",")
	send, sendErr := strconv.ParseUint(strings.TrimSpace(first), 10, 32)
	expect, expectErr := strconv.ParseUint(strings.TrimSpace(second), 10, 32)
	if sendErr != nil || expectErr != nil {
		return HeartBeat{}, fmt.Errorf("heart-beat is %.40q; it must be two numbers of milliseconds, such as 10000,10000", header)
	}
	return HeartBeat{time.Duration(send) * time.Millisecond, time.Duration(expect) * time.Millisecond}, nil
}

// String gives the header's value.
func (h HeartBeat) String() string {
	return fmt.Sprintf("%d,%d", h.Send.Milliseconds(), h.Expect.Milliseconds())
}

// Agree gives what holds for the side that offered h.
func (h HeartBeat) Agree(other HeartBeat) HeartBeat {
	slower := func(a, b time.Duration) time.Duration {
		if a == 0 || b == 0 {
			return 0
		}
		return max(a, b)
	}
	return HeartBeat{Send: slower(h.Send, other.Expect), Expect: slower(h.Expect, other.Send)}
}
