// Package config reads ferry.yaml.
//
// Each file becomes a tree that remembers where every value was written. The
// trees are joined, and then read by tables of keys. Nothing stops at a mistake,
// so that all are reported at once.
package config

import (
	"log/slog"
	"path/filepath"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
)

// Config is an instance's settings.
type Config struct {
	// Name is empty if it is not set. A cluster's member then has the host's.
	Name string
	// Data is the store's folder. It is empty in a cluster.
	Data string
	// Cluster is nil unless store.url is set.
	Cluster *Cluster
	Listen  Listen
	Users   []access.User
	Quota   struct{ Messages, Bytes int64 }

	MinFree, Memory int64
	// Workers is zero for no limit.
	Workers  int
	Shutdown struct {
		DrainAll bool
		Timeout  time.Duration
	}
	Log struct {
		Level slog.Level
		JSON  bool
	}
	// Endpoints are the named ones.
	Endpoints map[string]adapters.Endpoint
	// Broker has every destination: the declared, the imported and those that
	// something else names.
	Broker queues.Options
	// Bridges and Imported are in the order written.
	Bridges  []engine.Config
	Imported []saf.Config

	// document is nil if there is no file.
	document *document
}

// Default is the config of an instance that has no file.
func Default() Config {
	c := Config{Data: "ferry-data", MinFree: 256 << 20, Memory: 256 << 20}
	c.Listen.HTTP = "127.0.0.1:7380"
	c.Quota.Messages, c.Quota.Bytes = 100_000_000, 10<<30
	c.Shutdown.Timeout = 25 * time.Second
	return c
}

// Checks say how Load checks bridges, imported destinations and certificates.
type Checks struct {
	// Adapters are by URL scheme.
	Adapters map[string]adapters.Adapter
	// Levels makes a mistake of a level that the two ends cannot keep, and Dates of a
	// listener's certificate that has expired. Neither keeps an instance from starting.
	Levels, Dates bool
}

// Load reads a file and those that it includes. The error is a Mistakes. With it
// the Config has only its Users, and those only if no mistake can concern them.
func Load(path string, checks Checks) (Config, error) {
	l := &loader{checks: checks, mistakes: map[Mistake]bool{}, secrets: map[string]bool{}, files: map[string]bool{}}
	d := document{
		Config: Default(), providers: map[string]endpoint{}, endpoints: map[string]endpoint{},
		readers: map[claim][]engine.Config{}, tokens: map[string]string{}, written: map[string]*node{}, secretFiles: map[string]string{},
		placements: map[assignment.Name]assignment.Placement{},
	}
	d.Data = filepath.Join(filepath.Dir(path), d.Data)
	l.document = &d

	root := l.readAll(path)
	top.read(l, root, &d)
	l.declareMentioned()
	l.checkListeners(root)
	l.becomeMember(root)
	if len(l.mistakes) > 0 {
		return Config{Users: l.soundUsers(root)}, l.sortedMistakes()
	}
	for name, e := range d.endpoints {
		if d.Endpoints == nil {
			d.Endpoints = map[string]adapters.Endpoint{}
		}
		d.Endpoints[name] = e.Endpoint
	}
	c := d.Config
	c.document = &d
	return c, nil
}

// document is a Config with the parts of the file that only others refer to.
type document struct {
	Config
	providers, endpoints map[string]endpoint

	bridgeDefaults, queueDefaults, topicDefaults, safDefaults *node
	// mentioned are the queues and topics that endpoints name.
	mentioned []queues.Destination
	// tokens has the name of each token's user.
	tokens map[string]string
	// readers has the bridges that have each claim.
	readers map[claim][]engine.Config
	// written has each bridge without its defaults.
	written map[string]*node
	// secretFiles has, by bridge, the names of the files that hold its ends' secrets.
	secretFiles map[string]string
	// placements has the placement of each bridge, and of each destination that is declared.
	placements map[assignment.Name]assignment.Placement
	// queuePlacement and topicPlacement are for the destinations that are not declared.
	queuePlacement, topicPlacement assignment.Placement
}

// loader is the state of one Load.
type loader struct {
	document *document
	checks   Checks
	mistakes map[Mistake]bool
	// secrets are the passwords and tokens seen so far.
	secrets map[string]bool
	// files has each file's real path, with true while its includes are read.
	files map[string]bool
	// lines are those of the file whose tree is being built.
	lines [][]rune
	// nodes and bytes count against the limits of all files together.
	nodes, bytes int
	// incomplete is set once a file could not be read. A name that seems to be
	// undefined may then be defined there.
	incomplete bool
}
