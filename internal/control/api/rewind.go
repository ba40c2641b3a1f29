package api

// Rewound answers POST /v1/bridges/NAME/rewind.
type Rewound struct {
	// Count is how many messages are read again.
	Count int64 `json:"count"`
	// Warnings are whole sentences on what the count does not show.
	Warnings []string `json:"warnings"`
}
