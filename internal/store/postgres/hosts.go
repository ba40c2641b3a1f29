package postgres

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

// hosts are those of the URL. A connect takes the first that is a primary. One that is
// silent, or a former primary that still runs, would hold up every connect, so the order turns.
type hosts struct {
	// tries has, for each host, its ways of connecting: with TLS and without.
	tries [][]*pgconn.FallbackConfig
	turns atomic.Int64
}

func hostsOf(c *pgconn.Config) *hosts {
	h := &hosts{}
	for _, try := range slices.Concat([]*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port, TLSConfig: c.TLSConfig}}, c.Fallbacks) {
		if last := len(h.tries) - 1; last >= 0 && addressOf(h.tries[last][0]) == addressOf(try) {
			h.tries[last] = append(h.tries[last], try)
		} else {
			h.tries = append(h.tries, []*pgconn.FallbackConfig{try})
		}
	}
	return h
}

func addressOf(try *pgconn.FallbackConfig) string {
	return net.JoinHostPort(try.Host, strconv.Itoa(int(try.Port)))
}

// arrange puts the hosts of one connect in their present order.
func (h *hosts) arrange(c *pgconn.Config) {
	first := int(h.turns.Load()) % len(h.tries)
	tries := slices.Concat(slices.Concat(h.tries[first:], h.tries[:first])...)
	c.Host, c.Port, c.TLSConfig, c.Fallbacks = tries[0].Host, tries[0].Port, tries[0].TLSConfig, tries[1:]
}

// turn puts the first host last, once for all the calls that began at the same count of turns.
func (h *hosts) turn(from int64) { h.turns.CompareAndSwap(from, from+1) }

func (h *hosts) describe(database string) string {
	var addresses []string
	for _, tries := range h.tries {
		addresses = append(addresses, addressOf(tries[0]))
	}
	return fmt.Sprintf("the database %q at %s", database, strings.Join(addresses, ","))
}
