// Package release says which Ferry this is.
package release

import "runtime/debug"

// stamped is set by the linker, in a build for a package or an image.
var stamped string

// Version is the stamped one, or else the module's, as the build recorded it.
func Version() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
