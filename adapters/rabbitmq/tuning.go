package rabbitmq

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters"
)

// The parameters here are those of RabbitMQ's own clients, so that a URL can be pasted.

// minChannels is well above what a connection has open at once, so that the number of a
// channel that the broker has closed is not used again straight away.
const minChannels = 32

var clientParameters = []string{"heartbeat", "connection_timeout", "channel_max", "auth_mechanism", "verify", "server_name_indication"}

// unusable says why Ferry does not take a parameter. Files are for the config to name, since
// a URL may come from the console.
var unusable = map[string]string{
	"cacertfile":           "a URL cannot name files; give it as tls: {ca: FILE} beside the url, in the config file",
	"certfile":             "a URL cannot name files; give it as tls: {cert: FILE} beside the url, in the config file",
	"keyfile":              "a URL cannot name files; give it as tls: {key: FILE} beside the url, in the config file",
	"password":             "it is for an encrypted key, which Ferry cannot read; decrypt the key, or put a login's password before the host",
	"fail_if_no_peer_cert": "it is a setting of the broker's side; remove it",
	"depth":                "Ferry has no limit on a chain of certificates; remove it, and narrow tls.ca if need be",
	"frame_max":            "a message's headers must fit one frame, so Ferry asks for RabbitMQ's default of 128 KiB; remove it",
}

// tuning is zero where the URL says nothing.
type tuning struct {
	heartbeat, dialTime time.Duration
	channels            uint16
}

// checkParameters reports those that are neither among own nor a client's that Ferry can keep to.
func checkParameters(e adapters.Endpoint, own ...string) error {
	_, err := tuningOf(e)
	faults := []error{err, checkVerification(e)}
	e.Params = maps.Clone(e.Params)
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		if why, is := unusable[name]; is {
			faults = append(faults, fmt.Errorf("%s cannot be used: %s", name, why))
			delete(e.Params, name)
		}
	}
	return errors.Join(append(faults, e.Allow(slices.Concat(own, clientParameters)...))...)
}

func tuningOf(e adapters.Endpoint) (tuning, error) {
	var faults []error
	number := func(name string, least, most int, unit, why string) int {
		text, given := e.Params[name]
		n, err := strconv.Atoi(text)
		if given && (err != nil || n < least || n > most) {
			faults = append(faults, fmt.Errorf("%s cannot be %q%s; write a number of %s from %d to %d, or remove it", name, text, why, unit, least, most))
		}
		return n
	}
	t := tuning{
		heartbeat: time.Duration(number("heartbeat", 1, math.MaxUint16, "seconds", ", since only heartbeats show a dead link")) * time.Second,
		dialTime:  time.Duration(number("connection_timeout", 1, 3_600_000, "milliseconds", "")) * time.Millisecond,
	}
	if e.Params["channel_max"] != "0" { // which asks for no limit
		t.channels = uint16(number("channel_max", minChannels, math.MaxUint16, "channels", ", since Ferry needs several"))
	}
	return t, errors.Join(faults...)
}

// heartbeatFor gives the interval to ask for. The broker frees a silent connection's lock after
// about three. A target must hear of the broker within its timeout, to tell a stalled queue
// from a silent link.
func (t tuning) heartbeatFor(r role, timeout time.Duration) time.Duration {
	third := max(timeout/3, time.Second).Truncate(time.Second)
	switch {
	case t.heartbeat == 0:
		return min(third, 10*time.Second)
	case r == asTarget:
		return min(third, t.heartbeat)
	}
	return t.heartbeat
}

// checkVerification takes the two parameters where they ask for what Ferry always does.
func checkVerification(e adapters.Endpoint) error {
	verify, verifies := e.Params["verify"]
	name, names := e.Params["server_name_indication"]
	isOther := func(host string) bool { return !strings.EqualFold((&url.URL{Host: host}).Hostname(), name) }
	switch {
	case (verifies || names) && !isSecure(e):
		return errors.New("verify and server_name_indication are for TLS, but amqp:// is not encrypted; write amqps://")
	case verifies && verify != "verify_peer":
		return errors.New("verify can only be verify_peer, since Ferry always checks the broker's certificate; to trust its authority, give tls.ca")
	case names && slices.ContainsFunc(e.Hosts, isOther):
		return errors.New("server_name_indication must be the host's name, since Ferry checks each certificate against that; write the certificate's name as the host")
	}
	return nil
}
