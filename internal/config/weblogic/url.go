package weblogic

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
)

// brokerURL is the part of a connection URL that is safe to show.
type brokerURL struct {
	// schemes are in lower case, and addresses are "host" or "host:port".
	schemes, addresses []string
	// options are names without their values.
	options              []string
	hasUser, hasPassword bool
}

var (
	failover   = regexp.MustCompile(`(?is)^(?:(?:failover:(?://)?\s*)?\((.*?)\)\s*(?:\?(.*))?|failover:(?://)?\s*(.*))$`)
	memberHead = regexp.MustCompile(`(?i)(?:^|,)\s*([a-z][a-z0-9+]{0,15})://`)
	endsInPort = regexp.MustCompile(`:\d+/?$`)
	optionName = regexp.MustCompile(`^([\w.-]{1,80})=`)
)

// parseURL reads one URL, a list of them, ActiveMQ's failover:(…) or Artemis's (…). It is false
// wherever a piece of a password could be taken for a host.
func parseURL(text string) (u brokerURL, ok bool) {
	if match := failover.FindStringSubmatch(text); match != nil {
		text = match[1] + match[3]
		u.addOptions(match[2])
	}
	heads := memberHead.FindAllStringSubmatchIndex(text, -1)
	if heads == nil || heads[0][0] != 0 {
		return u, false
	}
	for i, head := range heads {
		end := len(text)
		if i+1 < len(heads) {
			end = heads[i+1][0]
		}
		u.schemes = append(u.schemes, strings.ToLower(text[head[2]:head[3]]))
		if !u.addMember(text[head[1]:end]) {
			return u, false
		}
	}
	return u, true
}

// addMember reads what follows "://".
func (u *brokerURL) addMember(text string) bool {
	const mostAddresses = 256
	authority, query, _ := strings.Cut(text, "?")
	// An "@" after the "?" is in an option's value, or else the "?" is in a password.
	if strings.Contains(query, "@") && (!endsInPort.MatchString(authority) || !optionName.MatchString(query)) {
		return false
	}
	if at := strings.LastIndex(authority, "@"); at >= 0 {
		u.hasUser, u.hasPassword = true, u.hasPassword || strings.Contains(authority[:at], ":")
		authority = authority[at+1:]
	}
	hosts, _, _ := strings.Cut(authority, "/")
	addresses, ok := expandHosts(hosts)
	u.addresses = append(u.addresses, addresses...)
	u.addOptions(query)
	return ok && len(u.addresses) <= mostAddresses
}

func (u *brokerURL) addOptions(query string) {
	for option := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		if match := optionName.FindStringSubmatch(option); match != nil {
			u.options = append(u.options, match[1])
			u.hasUser = u.hasUser || strings.EqualFold(match[1], "jms.userName") || match[1] == "user"
			u.hasPassword = u.hasPassword || strings.EqualFold(match[1], "jms.password") || match[1] == "password"
		}
	}
}

// expandHosts reads WebLogic's syntax for a list of addresses, which is Ferry's too.
func expandHosts(list string) ([]string, bool) {
	e, err := adapters.ParseEndpoint("t3://" + list)
	return e.Hosts, err == nil
}

// hosts gives each host once, with an IPv6 one in brackets.
func (u brokerURL) hosts() (hosts []string) {
	for _, address := range u.addresses {
		host, _ := splitAddress(address)
		if strings.Contains(host, ":") {
			host = "[" + host + "]"
		}
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// speaks says whether each scheme is a key of isSecure, and whether any is secure.
func (u brokerURL) speaks(isSecure map[string]bool) (secure, known bool) {
	for _, scheme := range u.schemes {
		tls, known := isSecure[scheme]
		if !known {
			return false, false
		}
		secure = secure || tls
	}
	return secure, true
}
