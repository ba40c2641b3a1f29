// Package api has the types of Ferry's HTTP API, and a client for it.
package api

import (
	"github.com/ferry/ferry/internal/base/nullable"
	"github.com/ferry/ferry/internal/saf"
)

// Status answers GET /v1/status.
type Status struct {
	Instance string `json:"instance"`
	// Trouble says why a cluster's member cannot use the database.
	Trouble string `json:"trouble,omitempty"`
	// Warnings say what in its cluster needs an operator.
	Warnings []string `json:"warnings,omitempty"`
	Bridges
	Imported
	Queues
	Topics
	DeadLetters LetterCount `json:"dead_letters"`
}

// LetterCount is how many dead letters there are. It is unknown while the database is away.
type LetterCount struct {
	Amount        `nullif:"CountsUnknown"`
	CountsUnknown bool `json:"counts_unknown,omitempty"`
}

// MarshalJSON writes what is not known as null.
func (c LetterCount) MarshalJSON() ([]byte, error) {
	type plain LetterCount
	return nullable.Marshal(plain(c), c.CountsUnknown)
}

// Caller answers GET /v1/whoami. User is empty where there are no users.
type Caller struct {
	User     string `json:"user"`
	Role     string `json:"role"`
	Instance string `json:"instance"`
	Version  string `json:"version"`
	// Cluster is the name of the cluster that the instance is a member of.
	Cluster string `json:"cluster,omitempty"`
}

// Imported answers GET /v1/saf.
type Imported struct {
	Imported []saf.Status `json:"saf"`
}

// Bridges answers GET /v1/bridges.
type Bridges struct {
	Bridges []Bridge `json:"bridges"`
}

// Doubt answers GET /v1/bridges/NAME/doubt, and the same under /v1/saf.
type Doubt struct {
	InDoubt bool   `json:"in_doubt"`
	Why     string `json:"why"`
	// Stranger is set if another store has used the bridge's name.
	Stranger bool `json:"stranger"`
	// Target is where they were sent.
	Target string `json:"target"`
	// Count is how many are in doubt. Browsed has a page of them.
	Count int `json:"count"`
	Browsed
}

// MaxPage is the most dead letters or browsed messages that one request may ask for.
const MaxPage = 1000

// Failure is the body of every answer that is not a success.
type Failure struct {
	Error string `json:"error"`
	// Mistakes are those of a refused definition or config file.
	Mistakes []Mistake `json:"mistakes,omitempty"`
}

// Mistake is one fault in a definition or a config file.
type Mistake struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Key is dotted, such as batch.size. It may be empty.
	Key     string `json:"key"`
	Problem string `json:"problem"`
}
