//go:build linux

package e2e

import (
	"strings"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// proxies has one for each of an end's brokers, and breaks them together.
type proxies []*testnet.Proxy

func (all proxies) Down()        { all.each((*testnet.Proxy).Down) }
func (all proxies) Up()          { all.each((*testnet.Proxy).Up) }
func (all proxies) Cut()         { all.each((*testnet.Proxy).Cut) }
func (all proxies) Silence()     { all.each((*testnet.Proxy).Silence) }
func (all proxies) HoldAnswers() { all.each((*testnet.Proxy).HoldAnswers) }
func (all proxies) Release()     { all.each((*testnet.Proxy).Release) }

func (all proxies) Throttle(bytesPerSecond int) {
	all.each(func(p *testnet.Proxy) { p.Throttle(bytesPerSecond) })
}

func (all proxies) Accepted() (n int) {
	all.each(func(p *testnet.Proxy) { n += p.Accepted() })
	return n
}

// Addresses is the list of hosts for a URL.
func (all proxies) Addresses() string {
	var addresses []string
	all.each(func(p *testnet.Proxy) { addresses = append(addresses, p.Address) })
	return strings.Join(addresses, ",")
}

func (all proxies) each(do func(*testnet.Proxy)) {
	for _, p := range all {
		do(p)
	}
}
