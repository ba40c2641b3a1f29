package weblogic

import "strings"

// groups only hold settings, so the report names those and not the group.
var groups = strings.Fields(`delivery-params-overrides delivery-failure-params default-delivery-params
	flow-control-params thresholds saf-login-context client-params`)

// reasons say why an element has had no effect. Each is for a list of names, which
// may begin with the parent's.
var reasons = byName([][2]string{
	{"security-configuration embedded-ldap security-params", "security is not imported; give Ferry users of its own"},
	{"app-deployment library startup-class shutdown-class", "applications are not imported, nor JMS modules that are packed in them"},
	{"jdbc-system-resource", "data sources are not imported"},
	{`domain-version configuration-version production-mode-enabled admin-server-name administration-port administration-port-enabled
		console-enabled last-modification-time log jta jmx snmp-agent snmp-agent-deployment web-app-container self-tuning
		wldf-system-resource coherence-cluster-system-resource mail-session admin-console restful-management-services
		internal-apps-deploy-on-demand-enabled exalogic-optimizations-enabled parallel-deploy-applications virtual-host`,
		"not about messaging, and not imported"},
	{"machine migratable-target server-template virtual-target target sub-deployment default-targeting-enabled sub-deployment-name", placement},
	{"partition resource-group resource-group-template", "partitions are not imported; move the messaging elements up into domain, in a copy, and import that"},
	{"file-store jdbc-store replicated-store persistent-store store", "Ferry has one store of its own, and stored messages do not move; drain them first"},
	{"foreign-jndi-provider", "Ferry has no JNDI, so names that this links to are not followed"},
	{"path-service", "not needed: each destination is one queue or topic, which keeps its order"},
	{"adapter-jndi-name classpath", "not needed: Ferry has its own adapters, and the two ends agree on the guarantee"},
	{"connection-factory-jndi-name", "a bridge connects by URL, and needs no connection factory"},
	{"connection-factory/jndi-name connection-factory/local-jndi-name client-id client-params/messages-maximum", "is for JMS applications; import with --jndi to carry it over"},
	{"default-delivery-params/default-time-to-live default-priority default-delivery-mode",
		"not carried over, since a sender may choose otherwise; set it in the application, or for all senders under the destination's override"},
	{"foreign-connection-factory foreign-connection-factory/local-jndi-name foreign-connection-factory/remote-jndi-name",
		"Ferry has no connection factories; only one login of a foreign server goes to its provider"},
	{"foreign-destination", "no bridge uses it, and Ferry has no JNDI; a client must connect to that broker itself"},
	{"jndi-property", "Ferry has no JNDI; this property is not carried over"},
	{"user-name username user-password user-password-encrypted password password-encrypted jndi-properties-credential jndi-properties-credential-encrypted",
		"not carried over: no provider needs this login"},
	{"service-type", "every Ferry both sends and receives"},
	{"default-time-to-live", "not carried over; set ttl on the imported destinations that need it"},
	{"time-to-live-default", "has no effect, since use-saf-time-to-live-default is not true"},
	{`production-paused-at-startup insertion-paused-at-startup consumption-paused-at-startup
		incoming-paused-at-startup forwarding-paused-at-startup receiving-paused-at-startup`,
		"no config key pauses; use ferry queue pause or ferry saf pause"},
	{"destination-key", "Ferry has no sort keys"},
	{"distributed-queue-member distributed-topic-member", "a distributed destination becomes one queue or topic, whose parts under distribution: distributed are not addressed singly; point senders and consumers at the whole"},
	{"load-balancing-policy forward-delay forwarding-policy reset-delivery-count-on-forward load-balancing-params unit-of-order-routing",
		"not carried over: with distribution: distributed, Ferry balances the parts itself"},
	{"distribution-policy migration-policy", "not carried over; in a cluster, set distribution and placement.migration"},
	{"template quota saf-error-handling", "nothing that is imported uses it"},
	{"flow-minimum flow-maximum flow-interval flow-steps flow-control-enabled", "flow control is off, or no destination of this module has thresholds that carry over"},
	{"messages-high messages-low bytes-high bytes-low", "Ferry has one pair of thresholds, as shares of the destination's own quota; this one is not carried over"},
	{"messages-threshold-high messages-threshold-low bytes-threshold-high bytes-threshold-low", "Ferry has thresholds only on destinations"},
	{"log-format expiration-logging-policy", "Ferry logs an expired message in a form of its own"},
	{"saf-error-destination", "has no effect, since the policy is not Redirect"},
	{"transaction-params", "Ferry takes no part in XA; its own transactions need no setting"},
	{"paging-directory message-buffer-size paging-file-locking-enabled", "Ferry keeps its backlog in the store, and has one budget for memory"},
	{`maximum-message-size send-timeout window-size window-interval default-retry-delay-base default-retry-delay-maximum
		default-retry-delay-multiplier`, "no destination that is imported falls under it"},
	{`client-id-policy subscription-sharing-policy acknowledge-policy allow-close-in-onMessage multicast-overrun-policy
		synchronous-prefetch-mode reconnect-policy reconnect-blocking-millis total-reconnect-period-millis compression-threshold default-compression-threshold default-time-to-deliver
		default-redelivery-delay default-unit-of-order attach-sender message-logging-params jms-message-log-file jmssaf-message-log-file
		multicast topic-subscription-params group-params saf-export-policy unit-of-work-handling-policy incomplete-work-expiration-time
		messaging-performance-preference jms-create-destination-identifier reply-to-saf-remote-context-name acknowledge-interval
		conversation-idle-time-maximum logging-enabled expiration-scan-interval blocking-send-policy hosting-temporary-destinations
		temporary-template-resource temporary-template-name allows-persistent-downgrade store-enabled one-way-send-mode one-way-send-window-size
		deployment-order exactly-once-load-balancing-policy version`,
		"has no counterpart in Ferry"},
})

// harmless are the beginnings of the reasons that a reader may pass over.
var harmless = []string{
	placement, "only its addresses are used", "not about messaging", "data sources are not imported", "not needed:", "has no effect, since",
	"nothing that is imported uses it", "no destination that is imported falls under it", "every Ferry both sends and receives",
	"a bridge connects by URL", "Ferry keeps its backlog in the store",
}

const placement = "placement is not carried over: one Ferry runs everything, or in a cluster set placement"

func byName(table [][2]string) map[string]string {
	reasons := map[string]string{}
	for _, row := range table {
		for name := range strings.FieldsSeq(row[0]) {
			reasons[name] = row[1]
		}
	}
	return reasons
}

// reasonFor is empty for an unknown element.
func reasonFor(e *element) string {
	if reason, known := reasons[e.parent.name+"/"+e.name]; known {
		return reason
	}
	return reasons[e.name]
}
