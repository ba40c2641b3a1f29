package kit

import (
	"cmp"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/spelling"
)

// Some parameters mean the same at every broker, so that a config can be checked without one.
// An adapter that has such a thing gives it this name.

// Reads gives the queue that a source takes from, or else the stream, topic or subject that it subscribes
// to. competes is false where two readers each get every message, as with core=true.
func Reads(e adapters.Endpoint) (queue, topic string, competes bool) {
	core, _ := e.Flag("core") // the adapter reports it
	return e.Params["queue"], cmp.Or(e.Params["stream"], e.Params["topic"], e.Params["subject"]), !core
}

// MechanismParam names the way in which a login is proved.
const MechanismParam = "sasl"

// IsPlain is true of the mechanism that shows the password to the broker.
func IsPlain(mechanism string) bool { return spelling.Fold(strings.TrimSpace(mechanism)) == "plain" }

// ProtectsAlike says whether e would send a login in the same way as the endpoint that it is known from.
func ProtectsAlike(known, e adapters.Endpoint) bool {
	mechanism := known.Params[MechanismParam]
	return known.Scheme == e.Scheme && known.Params["tls"] == e.Params["tls"] && (mechanism == "" || mechanism == e.Params[MechanismParam])
}
