package api

import (
	"encoding/json"
	"time"
)

// DeadLetters answers GET /v1/dead-letters.
type DeadLetters struct {
	DeadLetters []DeadLetter `json:"dead_letters"`
	// Next is the "after" that gives the next page, or nil on the last.
	Next *string `json:"next"`
}

// DeadLetter is a message that was set aside.
type DeadLetter struct {
	ID      string          `json:"id"`
	Reason  string          `json:"reason"`
	Detail  string          `json:"detail"`
	Origin  string          `json:"origin"`
	At      time.Time       `json:"at"`
	Message json.RawMessage `json:"message"`
}

// Amount is how much is held.
type Amount struct {
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
}

// Replayed answers POST /v1/dead-letters/replay.
type Replayed struct {
	Replayed int64 `json:"replayed"`
	// MayRepeat counts those of them that were in doubt, and so may have arrived before.
	MayRepeat int64 `json:"may_repeat"`
	// Damaged were chosen, and stay.
	Damaged int64 `json:"damaged"`
	// Later is the "after" that lists the letters which have been set aside since the replay began.
	Later string `json:"later"`
}

// Purged answers POST /v1/dead-letters/purge.
type Purged struct {
	Purged int64 `json:"purged"`
}
