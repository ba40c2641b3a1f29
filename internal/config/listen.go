package config

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/config/servertls"
)

// Listen has an instance's addresses. Health, STOMP and AMQP are empty for no such listener.
type Listen struct {
	HTTP, Health, STOMP, AMQP string
	// TLS is for all but Health, if it has a Cert.
	TLS servertls.Files
}

var listenKeys = section(
	field("http", address, func(l *Listen) *string { return &l.HTTP }),
	field("health", optionalAddress, func(l *Listen) *string { return &l.Health }),
	field("stomp", optionalAddress, func(l *Listen) *string { return &l.STOMP }),
	field("amqp", optionalAddress, func(l *Listen) *string { return &l.AMQP }),
	field("tls", reader[servertls.Files]{serverTLSKeys.form, (*loader).readServerTLS}, func(l *Listen) *servertls.Files { return &l.TLS }),
)

var serverTLSKeys = section(
	field("cert", existingFile, func(f *servertls.Files) *string { return &f.Cert }),
	field("key", existingFile, func(f *servertls.Files) *string { return &f.Key }),
	field("client_ca", existingFile, func(f *servertls.Files) *string { return &f.ClientCA }),
)

func (l *loader) readServerTLS(n *node, files *servertls.Files) {
	serverTLSKeys.read(l, n, files)
	switch ca := n.child("client_ca"); {
	case n.kind == emptyNode || n.anyFailed():
	case files.Cert == "" || files.Key == "":
		l.report(n, "needs both cert and key; give them, or remove tls")
	case ca != nil && files.ClientCA == "":
		l.report(ca, "is empty, which would let in clients with no certificate; name a file, or remove the key")
	default:
		var now time.Time
		if l.checks.Dates {
			now = time.Now()
		}
		for _, mistake := range files.Mistakes(now) {
			l.report(n.find(mistake.Key), "%v", mistake.Err)
		}
	}
}

var address = parsed("an address, such as 127.0.0.1:7380", parseAddress)

var optionalAddress = parsed("an address, such as 127.0.0.1:7381", func(s string) (string, error) {
	if s == "" {
		return "", nil
	}
	return parseAddress(s)
})

func parseAddress(s string) (string, error) {
	host, port, err := net.SplitHostPort(s)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || strings.ContainsAny(host, "/@ ") {
		return "", errors.New("is not an address; write a host and a port, such as 127.0.0.1:7380")
	}
	return s, nil
}

// NeedsUsers says whether clients can connect from other hosts.
func (l Listen) NeedsUsers() bool {
	return slices.ContainsFunc(l.Ports(), func(p Port) bool { return p.needsUsers() })
}

// Port is a listener's address, with its key under listen.
type Port struct{ Key, Address string }

// Ports gives the listeners that are on.
func (l Listen) Ports() []Port {
	all := []Port{{"http", l.HTTP}, {"health", l.Health}, {"stomp", l.STOMP}, {"amqp", l.AMQP}}
	return slices.DeleteFunc(all, func(p Port) bool { return p.Address == "" })
}

func (p Port) needsUsers() bool { return p.Key != "health" && !onLoopback(p.Address) }

func onLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address) // parseAddress has checked it
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// checkListeners needs the users to have been read.
func (l *loader) checkListeners(root *node) {
	d := l.document
	// Users that could not be read have been reported.
	users := root.child("users")
	open := len(d.Users) == 0 && !l.incomplete && (users == nil || !users.anyFailed())
	taken := map[string]string{}
	for _, listener := range d.Listen.Ports() {
		name, address := listener.Key, listener.Address
		n := root.find("listen." + name)
		switch {
		case taken[address] != "" && !strings.HasSuffix(address, ":0"):
			l.report(n, "listen.%s has the same address; choose another port", taken[address])
		case open && listener.needsUsers():
			l.report(n, "%s is not on loopback, and there are no users, so anyone could use it; add one under users, or listen on 127.0.0.1 and set listen.health for probes", n.shown())
		}
		taken[address] = name
	}
}
