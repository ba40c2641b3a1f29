package api

import (
	"github.com/ferry/ferry/internal/base/nullable"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/qos"
)

// Bridge is a bridge at one moment.
type Bridge struct {
	engine.Status
	// SourceBacklogShared is the part of SourceBacklog that another bridge counts too. Left
	// out of a sum over bridges, it has each message count once.
	SourceBacklogShared int64     `json:"source_backlog_shared" nullif:"SourceBacklogUnknown"`
	DefinedIn           DefinedIn `json:"defined_in"`
	// Member is the one that holds it, in a cluster, and MemberState its state there.
	Member      string       `json:"member,omitempty"`
	MemberState engine.State `json:"member_state,omitempty"`
}

// MarshalJSON writes what is not known as null.
func (b Bridge) MarshalJSON() ([]byte, error) {
	type plain Bridge
	return nullable.Marshal(plain(b), b.BooksUnknown || b.SourceBacklogUnknown)
}

// DefinedIn is where a bridge's definition is kept.
type DefinedIn string

// The places.
const (
	InFile DefinedIn = "file"
	// InConsole is the store, whichever client has put it there.
	InConsole DefinedIn = "console"
	// Nowhere is an orphan's.
	Nowhere DefinedIn = ""
)

// Defined answers GET /v1/bridges/NAME/definition.
type Defined struct {
	Name       string            `json:"name"`
	DefinedIn  DefinedIn         `json:"defined_in"`
	Definition config.Definition `json:"definition"`
	// Version is set for a stored bridge, and changes with each edit.
	Version string `json:"version,omitempty"`
}

// Draft is the body that creates, edits or checks a bridge.
type Draft struct {
	Name       string            `json:"name,omitempty"`
	Definition config.Definition `json:"definition"`
	Connect    bool              `json:"connect,omitempty"`
	// Version, in an edit, is that of the definition which it is meant to replace.
	Version string `json:"version,omitempty"`
}

// Checked answers POST /v1/bridge-checks. It has a guarantee or a problem.
type Checked struct {
	Guarantee *qos.Agreement `json:"guarantee"`
	Problem   string         `json:"problem,omitempty"`
}

// Deleted answers the deletion of a bridge or an imported destination.
type Deleted struct {
	// Count is how many messages were discarded.
	Count int64 `json:"count"`
	// Uncounted is set if a subscription may have held more.
	Uncounted bool `json:"uncounted,omitempty"`
	// LeftBehind says in words what may remain on the brokers.
	LeftBehind  []string `json:"left_behind"`
	StillInFile bool     `json:"still_in_file"`
}

// Endpoints answers GET /v1/endpoints.
type Endpoints struct {
	Providers []Endpoint `json:"providers"`
	Endpoints []Endpoint `json:"endpoints"`
	// Defaults are the keys of defaults.bridges, without a source or a target.
	Defaults config.Definition `json:"defaults"`
}

// Endpoint is a name that the config gives, with no login.
type Endpoint struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

// Reloaded answers POST /v1/reload.
type Reloaded struct {
	Changes []Change `json:"changes"`
}

// Change is one difference between the config file and what runs.
type Change struct {
	Action Action `json:"action"`
	What   string `json:"what"`
}

// Action is what a reload does about a difference.
type Action string

// The actions.
const (
	Added         Action = "add"
	Changed       Action = "change"
	Removed       Action = "remove"
	RestartNeeded Action = "restart-needed"
)
