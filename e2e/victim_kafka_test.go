//go:build linux

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
)

// kafkaVictim is three brokers that take turns. Each leads a source's topic and a target's, and
// coordinates a third of the groups and transactions, so every fault strikes each of those roles.
func kafkaVictim(t *testing.T) victim {
	kafka := kafkapeer.Own(t, kafkapeer.Setup{})
	peer, brokers := kafka.Peer(t, kafkapeer.Options{}), len(kafka.Brokers)
	var v victim
	for first := range brokers {
		// Each kind of fault begins with another broker, so that a single round meets all three.
		struck := func(round int) *kafkapeer.Broker { return kafka.Brokers[(first+round)%brokers] }
		fault := processFaults(func(round int) *testpeer.Process { return struck(round).Process() }, func(round int) { struck(round).Start(t) })[first]
		v.faults = append(v.faults, serverFault{fault.name, fault.strike, func(round int) {
			fault.recover(round)
			kafka.AwaitWhole(t)
			peer.Rebalance(t)
		}})
	}
	for leader, sasl := range []string{"SCRAM-SHA-512", "PLAIN", "OAUTHBEARER"} {
		open := func() *end {
			c := clusterOn(t, kafka.Peer, sasl)
			return c.endOf(c.NewTopicOn(t, []int32{int32(leader), int32((leader + 1) % brokers), int32((leader + 2) % brokers)}))
		}
		name := fmt.Sprintf("broker %d's", leader)
		if sasl == "OAUTHBEARER" {
			v.routes = append(v.routes, outAndInByOAuth(t, name, peer, open)...)
		} else {
			v.routes = append(v.routes, outAndIn(t, name, open)...)
		}
	}
	return v
}

// outAndInByOAuth is outAndIn with tokens that have to be renewed several times.
func outAndInByOAuth(t *testing.T, name string, peer *kafkapeer.Peer, open func() *end) []*route {
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
	must(t, err)
	issuer := &httptest.Server{Listener: listener, Config: &http.Server{Handler: &kafkapeer.Issuer{Peer: peer, Life: 30 * time.Second}, ReadHeaderTimeout: patience}}
	issuer.Start()
	t.Cleanup(issuer.Close)
	from, to := open(), open()
	routes := []*route{
		{name: name + " source", source: from, target: limits.open(t), watched: from},
		{name: name + " target", source: limits.open(t), target: to, watched: to},
	}
	for _, r := range routes {
		r.watched.prefix = "kafka://"
		login := fmt.Sprintf("{url: %q, oauth: {token_url: %q, client_id: %s, client_secret_file: secret, scopes: [read, write]}}", r.watched.url(), issuer.URL, kafkapeer.User)
		r.ferry = newFerry(t, "bridges:", strings.Replace(bridge(theBridge, r.source, r.target, impatient), r.watched.url(), login, 1))
		must(t, os.WriteFile(filepath.Join(r.ferry.dir, "secret"), []byte(kafkapeer.Password+"\n"), 0o600))
		r.ferry.start()
	}
	return routes
}
