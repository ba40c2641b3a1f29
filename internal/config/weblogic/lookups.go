package weblogic

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

const amqpAddress = "127.0.0.1:5672"

// usualFactories are there in every domain.
var usualFactories = []string{"weblogic.jms.ConnectionFactory", "javax.jms.QueueConnectionFactory", "javax.jms.TopicConnectionFactory"}

// lookups gives the jndi.properties with which Qpid JMS resolves the domain's names, and turns on the listener for it.
func (im *importer) lookups() string {
	im.out.instance.set("listen.amqp", text(amqpAddress))
	var b strings.Builder
	b.WriteString("java.naming.factory.initial=org.apache.qpid.jms.jndi.JmsInitialContextFactory\n")
	written := map[string]bool{}
	// WebLogic takes "." and "/" alike, and Qpid does not.
	write := func(kind, jndiName, value string) {
		if jndiName == "" || written[dotted(jndiName)] {
			return
		}
		written[dotted(jndiName)] = true
		names := []string{dotted(jndiName), jndiName, strings.ReplaceAll(jndiName, ".", "/")}
		for _, name := range slices.Compact(names) {
			fmt.Fprintf(&b, "%s.%s=%s\n", kind, escapeProperty(name, " :=#!"), escapeProperty(strings.ReplaceAll(value, "${", "$${"), ""))
		}
	}
	for _, idle := range []bool{false, true} {
		for _, m := range im.modules {
			for _, factory := range m.root.all("connection-factory") {
				if m.isIdle() == idle {
					address := im.factoryURL(factory)
					write("connectionfactory", factory.get("jndi-name").value(), address)
					write("connectionfactory", factory.get("local-jndi-name").value(), address)
				}
			}
		}
	}
	for _, name := range im.spellings {
		if to := im.jndi[dotted(name)]; to.server == nil && to.problem == "" {
			write(to.kind, name, to.localName)
		}
	}
	for _, name := range usualFactories {
		write("connectionfactory", name, "amqp://"+amqpAddress)
	}
	return b.String()
}

func (im *importer) factoryURL(factory *element) string {
	options := url.Values{}
	if id := factory.get("client-params/client-id"); id != nil {
		options.Set("jms.clientID", id.text)
	}
	if n, given := im.limit(factory.get("client-params/messages-maximum")); given {
		options.Set("jms.prefetchPolicy.all", strconv.FormatInt(min(n, 100_000), 10))
	}
	return (&url.URL{Scheme: "amqp", Host: amqpAddress, RawQuery: options.Encode()}).String()
}

// escapeProperty writes ASCII, since Java reads such a file as Latin-1.
func escapeProperty(s, special string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(s)) {
		switch r := rune(unit); {
		case r < ' ' || r > '~':
			fmt.Fprintf(&b, `\u%04x`, unit)
		case strings.ContainsRune(special+`\`, r):
			b.WriteString(`\` + string(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
