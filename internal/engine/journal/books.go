package journal

// Books count messages. Received is the sum of the others.
type Books struct {
	Received     int64 `json:"received"`
	Forwarded    int64 `json:"forwarded"`
	Filtered     int64 `json:"filtered"`
	Looped       int64 `json:"looped"`
	Expired      int64 `json:"expired"`
	DeadLettered int64 `json:"dead_lettered"`
	// Unconfirmed were sent at most once, and the answer never came.
	Unconfirmed int64 `json:"unconfirmed"`
	Pending     int64 `json:"pending"`
}

// Plus sums two journals' books.
func (a Books) Plus(b Books) Books {
	return Books{
		Received: a.Received + b.Received, Forwarded: a.Forwarded + b.Forwarded, Filtered: a.Filtered + b.Filtered, Looped: a.Looped + b.Looped,
		Expired: a.Expired + b.Expired, DeadLettered: a.DeadLettered + b.DeadLettered, Unconfirmed: a.Unconfirmed + b.Unconfirmed, Pending: a.Pending + b.Pending,
	}
}
