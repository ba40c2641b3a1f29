package adapters

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// maxHosts bounds what a list with ranges of ports may expand to.
const maxHosts = 256

var (
	hostPattern = regexp.MustCompile(`^([\pL\pN_.-]+|\[[0-9A-Fa-f:.]+\])(?::(.*))?$`)

	errHosts = errors.New("the URL's hosts are malformed; write them like mq1,mq2:5672 with ports from 1 to 65535, and a login like user:password@mq1")
)

// parseHosts expands WebLogic's syntax: names share the ports that next follow
// them, "-" gives a range of ports and "+" adds more.
func parseHosts(list string) ([]string, error) {
	var hosts, names []string
	for part := range strings.SplitSeq(list, ",") {
		match := hostPattern.FindStringSubmatch(strings.TrimSpace(part))
		if match == nil {
			return nil, errHosts
		}
		if names = append(names, match[1]); match[0] == match[1] {
			continue
		}
		for span := range strings.SplitSeq(match[2], "+") {
			first, last, err := parsePorts(span)
			if err != nil {
				return nil, err
			}
			for port := first; port <= last && len(hosts) <= maxHosts; port++ {
				for _, name := range names {
					hosts = append(hosts, name+":"+strconv.Itoa(port))
				}
			}
		}
		names = nil
	}
	if hosts = append(hosts, names...); len(hosts) > maxHosts {
		return nil, fmt.Errorf("the URL lists more than %d addresses; shorten the list", maxHosts)
	}
	return hosts, nil
}

func parsePorts(span string) (first, last int, err error) {
	from, to, isRange := strings.Cut(span, "-")
	if !isRange {
		to = from
	}
	low, lowErr := strconv.ParseUint(from, 10, 16)
	high, highErr := strconv.ParseUint(to, 10, 16)
	if lowErr != nil || highErr != nil || low == 0 || low > high {
		return 0, 0, errHosts
	}
	return int(low), int(high), nil
}

// Connect calls connect for each of the endpoint's addresses in turn, from a
// random one on, until one works. Each gets a share of the time that is left, so
// that a silent host cannot use it all.
func (e Endpoint) Connect(ctx context.Context, defaultPort int, connect func(ctx context.Context, address string) error) error {
	if len(e.Hosts) == 0 {
		return errHosts
	}
	var faults error
	start := rand.N(len(e.Hosts))
	for i := range e.Hosts {
		address := e.Hosts[(start+i)%len(e.Hosts)]
		if _, _, err := net.SplitHostPort(address); err != nil {
			address += ":" + strconv.Itoa(defaultPort)
		}
		share := time.Minute
		if deadline, ok := ctx.Deadline(); ok {
			share = time.Until(deadline) / time.Duration(min(len(e.Hosts)-i, 4))
		}
		attempt, cancel := context.WithTimeout(ctx, share)
		err := connect(attempt, address)
		cancel()
		switch {
		case err == nil:
			return nil
		case faults == nil:
			faults = fmt.Errorf("%s: %w", address, err)
		case i < 3: // more would bury the cause
			faults = fmt.Errorf("%w; %s: %w", faults, address, err)
		}
	}
	return faults
}
