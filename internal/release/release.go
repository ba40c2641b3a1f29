// Package release says which Ferry this is.
package release

import "runtime/debug"

// Version is the module's, as the build recorded it.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
