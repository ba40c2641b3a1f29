package adapters

import "context"

// Lister is an Adapter whose broker can say which topics or streams it has, so that a source can be a pattern.
type Lister interface {
	// OpenCatalog connects with a link to any of them, which need not exist. The context covers only the opening.
	OpenCatalog(context.Context, Link) (Catalog, error)
}

// Catalog is used by one goroutine.
type Catalog interface {
	// Names leaves out what the broker keeps for itself.
	Names(context.Context) ([]string, error)
	Close() error
}
