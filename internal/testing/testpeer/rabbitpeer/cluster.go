package rabbitpeer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// Cluster is three nodes of RabbitMQ 4. Each is a Broker, which a test can end and Start.
// A queue that a node's plain client declares has its leader on that node.
type Cluster struct {
	Nodes []*Broker
	// links has the ways from each node to the others and back.
	links map[*Broker][]*testnet.Proxy
}

// NewCluster starts a cluster that lasts until the test ends. That takes a while, so let subtests share it.
func NewCluster(t testing.TB) *Cluster {
	t.Helper()
	V4.need(t)
	c := &Cluster{links: map[*Broker][]*testnet.Proxy{}}
	for range 3 {
		node := &Broker{Version: V4, cluster: c, release: func() {}}
		t.Cleanup(node.stop)
		c.Nodes = append(c.Nodes, node)
		if err := node.reserve(); err != nil {
			t.Fatal(err)
		}
	}
	for _, node := range c.Nodes {
		if err := c.prepare(t, node); err != nil {
			t.Fatalf("preparing a RabbitMQ node: %v", err)
		}
	}
	c.Start(t)
	c.AwaitWhole(t)
	return c
}

// prepare gives a node its own epmd, which sends it to the other nodes through proxies.
func (c *Cluster) prepare(t testing.TB, node *Broker) error {
	t.Helper()
	if err := errors.Join(node.prepare(), os.WriteFile(filepath.Join(node.dir, ".erlang.cookie"), []byte("throwaway"), 0o400)); err != nil {
		return err
	}
	for _, other := range c.Nodes {
		if other == node {
			continue
		}
		link := testnet.NewProxy(t, testnet.Address(other.port+nodePort))
		c.links[node], c.links[other] = append(c.links[node], link), append(c.links[other], link)
		if err := node.introduce(t, other, link.Address); err != nil {
			return err
		}
	}
	return nil
}

// introduce registers another node with this one's epmd, which remembers it while the connection lasts.
func (b *Broker) introduce(t testing.TB, other *Broker, address string) error {
	t.Helper()
	const alive, normalNode, tcp, version = 120, 77, 0, 6
	at, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return err
	}
	conn, err := net.Dial("tcp", testnet.Address(b.port+epmdPort))
	if err != nil {
		return err
	}
	t.Cleanup(func() { _ = conn.Close() })
	name, _, _ := strings.Cut(other.node(), "@")
	request := slices.Concat(binary.BigEndian.AppendUint16([]byte{alive}, at.AddrPort().Port()),
		[]byte{normalNode, tcp, 0, version, 0, version, 0, byte(len(name))}, []byte(name), []byte{0, 0})
	if _, err := conn.Write(append([]byte{0, byte(len(request))}, request...)); err != nil {
		return err
	}
	var answer [2]byte
	if _, err := io.ReadFull(conn, answer[:]); err != nil || answer[1] == 0 {
		return err
	}
	return errors.New("epmd refused the name " + name)
}

// config is what a node's configuration says of the cluster. A nil Cluster is a single broker's.
func (c *Cluster) config() string {
	if c == nil {
		return ""
	}
	var config strings.Builder
	config.WriteString("cluster_formation.peer_discovery_backend = classic_config\n")
	for i, node := range c.Nodes {
		fmt.Fprintf(&config, "cluster_formation.classic_config.nodes.%d = %s\n", i+1, node.node())
	}
	return config.String()
}

// Start starts the nodes that have ended, all at once, since one alone waits for a majority.
func (c *Cluster) Start(t testing.TB) {
	t.Helper()
	results := make(chan error, len(c.Nodes))
	for _, node := range c.Nodes {
		if node.server == nil || node.server.HasEnded() {
			go func() { results <- node.start() }()
		} else {
			results <- nil
		}
	}
	var err error
	for range c.Nodes {
		err = errors.Join(err, <-results)
	}
	if err != nil {
		t.Fatalf("starting the RabbitMQ cluster: %v", err)
	}
}

// AwaitWhole waits until each node sees all three running.
func (c *Cluster) AwaitWhole(t testing.TB) {
	t.Helper()
	for _, node := range c.Nodes {
		err := node.await(func() error {
			if count := node.Eval(t, "length(rabbit_nodes:list_running())"); count != "3" {
				return fmt.Errorf("%s sees %s nodes of the RabbitMQ cluster", node.node(), count)
			}
			return nil
		}, node.server)
		if err != nil {
			t.Fatal(err)
		}
	}
}

// URL lists all nodes, beginning with the one of this index, and has a query such as "queue=orders".
func (c *Cluster) URL(first int, query string) string {
	var hosts []string
	for i := range c.Nodes {
		hosts = append(hosts, c.Nodes[(first+i)%len(c.Nodes)].Address)
	}
	return "amqp://guest:guest@" + strings.Join(hosts, ",") + "?" + query
}

// Silence lets nothing pass between a node and the others, which take a minute to notice. Clients still reach it.
func (c *Cluster) Silence(node *Broker) { c.eachLink(node, (*testnet.Proxy).Silence) }

// CutOff closes the connections between a node and the others, and drops new ones. Clients still reach it.
func (c *Cluster) CutOff(node *Broker) { c.eachLink(node, (*testnet.Proxy).Down) }

// Rejoin ends Silence and CutOff.
func (c *Cluster) Rejoin(node *Broker) { c.eachLink(node, (*testnet.Proxy).Up) }

func (c *Cluster) eachLink(node *Broker, do func(*testnet.Proxy)) {
	for _, link := range c.links[node] {
		do(link)
	}
}

// Leader gives the node that has a classic queue or leads a quorum queue, as the first running node knows it.
func (c *Cluster) Leader(t testing.TB, queue string) *Broker {
	t.Helper()
	asked := c.Nodes[slices.IndexFunc(c.Nodes, func(node *Broker) bool { return !node.server.HasEnded() })]
	answer := asked.Eval(t, fmt.Sprintf(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, %s)),
		case amqqueue:get_pid(Q) of
			{Name, _} -> {ok, _, {_, Node}} = ra:members({Name, node()}, 60000), Node;
			Pid -> node(Pid)
		end`, erlangText(queue)))
	leader := slices.IndexFunc(c.Nodes, func(node *Broker) bool { return strings.Contains(answer, node.node()) })
	if leader < 0 {
		t.Fatalf("the leader of queue %s is %s", queue, answer)
	}
	return c.Nodes[leader]
}

// MoveLeader has a node lead a quorum queue.
func (c *Cluster) MoveLeader(t testing.TB, queue string, node *Broker) {
	t.Helper()
	err := node.await(func() error {
		leader := c.Leader(t, queue)
		if leader == node {
			return nil
		}
		// A replica that is behind loses the election, and gets nothing from a leader that is asked to step down again and again.
		return errors.New("moving the leader of queue " + queue + ": " + node.Eval(t, fmt.Sprintf(
			`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, %s)), {Name, _} = amqqueue:get_pid(Q),
			#{last_index := Last} = Leader = ra:key_metrics({Name, '%s'}),
			case ra:key_metrics({Name, node()}) of
				#{last_written_index := Own} when Own >= Last -> rabbit_quorum_queue:transfer_leadership(Q, node());
				Behind -> {behind, Behind, Leader}
			end`, erlangText(queue), leader.node())))
	}, node.server)
	if err != nil {
		t.Fatal(err)
	}
}
