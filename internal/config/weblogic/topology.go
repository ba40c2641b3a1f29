package weblogic

import (
	"cmp"
	"net"
	"slices"
	"strings"
)

// topology is what the import needs of a domain's servers.
type topology struct {
	// addresses has each "host:port" of the domain, "host:" where any port is, and
	// "*:port" for a server that listens on all of its machine's addresses.
	addresses map[string]bool
	// jmsServers and agents are under each name that reaches them as a target: their
	// own, their server's and their cluster's.
	jmsServers, agents map[string][]*element
}

var loopback = []string{"localhost", "127.0.0.1", "::1"}

func (im *importer) readTopology() topology {
	t := topology{addresses: map[string]bool{}}
	machines := indexOf(im.domain.all("machine"))
	clusterPorts := map[string][]string{}
	for _, server := range im.domain.all("server") {
		listen := server.peek("listen-address").value()
		hosts := []string{listen}
		if listen == "" || listen == "0.0.0.0" || slices.Contains(loopback, listen) {
			hosts = append(slices.Clone(loopback), machines[server.peek("machine").value()].peek("node-manager/listen-address").value())
		}
		if listen == "" || listen == "0.0.0.0" {
			hosts = append(hosts, "*")
		}
		hosts = append(hosts, server.peek("external-dns-name").value())
		ports := []string{cmp.Or(server.peek("listen-port").value(), "7001")}
		if ssl := server.peek("ssl"); ssl.peek("listen-port") != nil || strings.EqualFold(ssl.peek("enabled").value(), "true") {
			ports = append(ports, cmp.Or(ssl.peek("listen-port").value(), "7002"))
		}
		t.add(hosts, ports)
		for _, channel := range server.all("network-access-point") {
			t.add(append([]string{channel.peek("listen-address").value(), channel.peek("public-address").value()}, hosts...),
				[]string{cmp.Or(channel.peek("listen-port").value(), ports[0]), cmp.Or(channel.peek("public-port").value(), ports[0])})
		}
		cluster := server.peek("cluster").value()
		clusterPorts[cluster] = append(clusterPorts[cluster], ports...)
	}
	for _, cluster := range im.domain.all("cluster") {
		addresses, _ := expandHosts(cluster.peek("cluster-address").value())
		for _, address := range addresses {
			host, port := splitAddress(address)
			if ports := clusterPorts[cluster.title()]; port == "" && ports != nil {
				t.add([]string{host}, ports)
			} else {
				t.add([]string{host}, []string{port})
			}
		}
	}
	for _, e := range im.domain.all("server", "cluster") {
		im.skip(e, "only its addresses are used, to recognise this domain; "+placement)
	}
	members := indexOf(im.domain.all("server", "migratable-target"))
	t.jmsServers = byTarget(im.domain.all("jms-server"), members)
	t.agents = byTarget(im.domain.all("saf-agent"), members)
	return t
}

func (t topology) add(hosts, ports []string) {
	for _, host := range hosts {
		for _, port := range ports {
			t.addresses[strings.ToLower(strings.Trim(host, "[]"))+":"+port] = true
		}
	}
}

// splitAddress gives an IPv6 host without its brackets.
func splitAddress(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), ""
	}
	return host, port
}

// isOwn says whether any address of u is this domain's.
func (t topology) isOwn(u brokerURL, secure bool) bool {
	usual := "7001"
	if secure {
		usual = "7002"
	}
	return slices.ContainsFunc(u.addresses, func(address string) bool {
		host, port := splitAddress(strings.ToLower(address))
		return t.addresses[host+":"+cmp.Or(port, usual)] || t.addresses[host+":"]
	})
}

// mayBeOwn says whether u has the port of a server whose host the files do not name.
func (t topology) mayBeOwn(u brokerURL) bool {
	return slices.ContainsFunc(u.addresses, func(address string) bool {
		_, port := splitAddress(address)
		return t.addresses["*:"+port]
	})
}

func byTarget(services []*element, members index) map[string][]*element {
	found := map[string][]*element{}
	for _, service := range services {
		names := []string{service.title()}
		for _, target := range service.peek("target").list() {
			names = append(names, target, members[target].peek("cluster").value(), members[target].peek("user-preferred-server").value())
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			found[name] = append(found[name], service)
		}
	}
	return found
}

// hostsOf gives the JMS servers or agents, of among, that an element of m is targeted at.
func (im *importer) hostsOf(m *module, e *element, among map[string][]*element) (hosts []*element) {
	deployment := m.subDeployments[cmp.Or(e.get("sub-deployment-name").value(), e.title())]
	if im.flag(e.get("default-targeting-enabled"), false) {
		deployment = m.resource
	}
	seen := map[*element]bool{}
	for _, target := range deployment.get("target").list() {
		for _, host := range among[target] {
			if !seen[host] {
				seen[host], hosts = true, append(hosts, host)
			}
		}
	}
	return hosts
}
