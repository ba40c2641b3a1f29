// Package ferry connects bridges to another Ferry. It serves the schemes ferry and ferrys.
package ferry

import "github.com/ferry/ferry/adapters"

// Options adjust the adapter. The zero value is ready for use.
type Options struct{}

// New gives the adapter for other Ferries.
func New(Options) adapters.Adapter { return adapter{} }

type adapter struct{ adapters.Adapter }
