package weblogic

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
)

// remote is where a connection URL leads.
type remote struct {
	// scheme is Ferry's, or empty for this domain.
	scheme, port string
	url          brokerURL
	// problem says why Ferry cannot connect there.
	problem string
	// provider is its name in the YAML.
	provider string
	// properties are a foreign server's JNDI properties, by key.
	properties index
}

// isActiveMQ is true of Classic and of Artemis, whose JNDI is alike.
func (r remote) isActiveMQ() bool { return r.scheme != "" && !strings.HasPrefix(r.scheme, "ferry") }

func (r remote) address() string {
	return r.scheme + "://" + strings.Join(r.url.hosts(), ",") + ":" + r.port
}

// The schemes of each product, with true for those that use TLS.
var (
	webLogicSchemes = map[string]bool{"t3": false, "http": false, "iiop": false, "t3s": true, "https": true, "iiops": true}
	activeMQSchemes = map[string]bool{
		"tcp": false, "nio": false, "auto": false, "auto+nio": false, "ssl": true, "nio+ssl": true, "auto+ssl": true, "auto+nio+ssl": true,
	}
	className = regexp.MustCompile(`^[\w$]+(\.[\w$]+){1,20}$`)
)

// locate decides what is behind a URL and a context factory. Either may be absent.
func (im *importer) locate(url, factory *element) remote {
	class := factory.value()
	isWebLogic := class == "" || strings.HasPrefix(class, "weblogic.")
	isActiveMQ := strings.HasPrefix(class, "org.apache.activemq.")
	isArtemis := isActiveMQ && strings.Contains(class, ".artemis.")
	switch {
	case !isWebLogic && !isActiveMQ && className.MatchString(class):
		return remote{problem: fmt.Sprintf("Ferry has no adapter for the provider behind %.120s", class)}
	case !isWebLogic && !isActiveMQ:
		return remote{problem: "Ferry has no adapter for the provider behind its initial-context-factory"}
	case isWebLogic && url == nil:
		return remote{}
	}
	u, readable := parseURL(url.value())
	schemes, r := webLogicSchemes, remote{scheme: "ferry", port: "7380", url: u}
	if isActiveMQ {
		schemes, r.scheme, r.port = activeMQSchemes, "stomp", "61613"
	}
	secure, known := u.speaks(schemes)
	if isArtemis {
		// Artemis's usual acceptor speaks every protocol.
		r.scheme, r.port, secure = "amqp10", "61616", secure || slices.Contains(u.options, "sslEnabled")
		if len(u.addresses) > 0 {
			_, port, _ := net.SplitHostPort(u.addresses[0])
			r.port = cmp.Or(port, r.port)
		}
	}
	if secure {
		r.scheme += "s"
	}
	if _, fits := expandHosts(strings.Join(u.hosts(), ",")); !readable || !known || !fits {
		return remote{problem: "its URL is not a t3, http or iiop address of WebLogic, nor a tcp, nio, ssl or failover address with ActiveMQ's context factory"}
	}
	switch {
	case isArtemis:
		im.note(url, "becomes %s; Artemis's acceptor at that port must allow AMQP, as it does by default", r.address())
	case isActiveMQ:
		im.note(url, "becomes %s; ActiveMQ's STOMP connector must be on, and its port is a guess", r.address())
	case im.topology.isOwn(u, secure):
		r = remote{}
	default:
		im.note(url, "becomes %s; WebLogic speaks no protocol that Ferry has, so a Ferry must run there", r.address())
		if im.topology.mayBeOwn(u) {
			im.note(url, "a server of this domain has this port and no listen-address; if this is its host, remove the URL and import again")
		}
	}
	if u.options != nil {
		im.note(url, "the URL's options are not carried over: %s", strings.Join(slices.Compact(slices.Sorted(slices.Values(u.options))), ", "))
	}
	return r
}

// login is where a login is written. Only the user's value is ever read.
type login struct{ user, password *element }

func loginOf(e *element) login {
	return login{
		user:     cmp.Or(e.peek("user-name"), e.peek("username")),
		password: cmp.Or(e.peek("user-password-encrypted"), e.peek("user-password"), e.peek("password-encrypted"), e.peek("password")),
	}
}

// addProvider names r after owner, and writes it if it is another broker.
func (im *importer) addProvider(owner *element, r remote, l login) remote {
	if r.scheme == "" {
		return r
	}
	r.provider = im.name(owner, im.names.providers, owner.title(), otherName)
	var k keys
	k.set("url", text(r.address()))
	var stem string
	variable := func(key, meaning string) {
		if stem == "" {
			stem = im.names.variables.take("", variableName(r.provider))
		}
		v := Variable{stem + "_" + strings.ToUpper(key), meaning + " " + r.address()}
		im.variables = append(im.variables, v)
		k.set(key, plain("${"+v.Name+"}"))
	}
	l.password.close()
	hasPassword := l.password != nil || r.url.hasPassword
	switch {
	case !r.isActiveMQ():
		im.skip(l.user, "a Ferry knows its users by their tokens, so the name is not carried over")
		if hasPassword || l.user != nil || r.url.hasUser {
			variable("token", "a token for")
		} else if r.scheme == "ferrys" {
			im.note(owner, "has no login, but a Ferry that others can reach asks for one; add a token or token_file to the provider %s", r.provider)
		}
	case l.user != nil && l.user.name != "jndi-property":
		k.set("user", text(l.user.use().text))
	case l.user != nil || r.url.hasUser || hasPassword:
		l.user.close()
		variable("user", "the user for")
	}
	if r.isActiveMQ() && hasPassword {
		variable("password", "the password for")
	}
	im.out.providers = append(im.out.providers, entry{name: r.provider, value: k.node()})
	return r
}

// foreignServer is another broker, whose destinations have JNDI names here.
type foreignServer struct {
	remote
	// factories are by their local JNDI names, dotted.
	factories index
	login     login
}

func (im *importer) addForeignServer(e *element) *foreignServer {
	properties := index{}
	for _, p := range e.use().all("jndi-property") {
		properties[p.peek("key").value()] = p
	}
	setting := func(name, key string) *element {
		if own := e.get(name); own != nil {
			return own
		}
		properties[key].close()
		return properties[key].peek("value")
	}
	s := &foreignServer{factories: index{}}
	s.remote = im.locate(setting("connection-url", "java.naming.provider.url"), setting("initial-context-factory", "java.naming.factory.initial"))
	s.properties = properties
	if s.problem != "" {
		im.skip(e, "not imported: "+s.problem)
		return s
	}
	for _, factory := range e.all("foreign-connection-factory") {
		s.factories[dotted(factory.peek("local-jndi-name").value())] = factory
		s.login = cmp.Or(s.login, loginOf(factory))
	}
	s.login = cmp.Or(s.login, login{
		user: cmp.Or(properties["userName"], properties["java.naming.security.principal"]),
		password: cmp.Or(e.peek("jndi-properties-credential-encrypted"), e.peek("jndi-properties-credential"),
			properties["password"], properties["java.naming.security.credentials"]),
	})
	s.remote = im.addProvider(e, s.remote, s.login)
	return s
}
