package api

// DeadLetterAt is a dead letter's path.
func DeadLetterAt(id string) Path { return Path("/v1/dead-letters").join(id) }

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
}

// Purged answers POST /v1/dead-letters/purge.
type Purged struct {
	Purged int64 `json:"purged"`
}
