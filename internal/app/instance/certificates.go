package instance

import (
	"time"

	"github.com/ferry/ferry/internal/config/servertls"
)

// expiries says when each of the instance's own certificates ends, by its key in the config.
func (in *Instance) expiries() map[string]time.Time {
	byKey, byFile := map[string]time.Time{}, map[string]time.Time{}
	if in.secure != nil {
		byKey["listen.tls.cert"] = servertls.Expiry(in.secure)
	}
	for key, file := range in.roster.Certificates() {
		if _, read := byFile[file]; !read {
			byFile[file] = servertls.FileExpiry(file)
		}
		if end := byFile[file]; !end.IsZero() {
			byKey[key] = end
		}
	}
	return byKey
}
