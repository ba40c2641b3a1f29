package config

import (
	"log/slog"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/wire/transform"
	"github.com/ferry/ferry/qos"
)

// top has the keys of a file. Keys are read in the order of their table, so
// what is referred to comes before what refers to it.
var top = section(
	field("name", instanceName, func(d *document) *string { return &d.Name }),
	field("data", localPath, func(d *document) *string { return &d.Data }),
	key[document]{"store", reader[document]{storeKeys.form, readStore}},
	field("cluster", clusterOnly(clusterKeys), func(d *document) *Cluster { return d.Cluster }),
	include,
	field("listen", listenKeys, func(d *document) *Listen { return &d.Listen }),
	named("users", userKeys.form, (*loader).addUser),
	group("quota",
		field("messages", count[int64](1), func(d *document) *int64 { return &d.Quota.Messages }),
		field("bytes", size[int64](1), func(d *document) *int64 { return &d.Quota.Bytes }),
	),
	group("disk",
		field("min_free", size[int64](0), func(d *document) *int64 { return &d.MinFree }),
	),
	field("memory", size[int64](1<<20), func(d *document) *int64 { return &d.Memory }),
	field("workers", count[int](0), func(d *document) *int { return &d.Workers }),
	group("shutdown",
		field("drain", drainAll, func(d *document) *bool { return &d.Shutdown.DrainAll }),
		field("timeout", duration(time.Millisecond), func(d *document) *time.Duration { return &d.Shutdown.Timeout }),
	),
	group("log",
		field("level", logLevel, func(d *document) *slog.Level { return &d.Log.Level }),
		field("format", logJSON, func(d *document) *bool { return &d.Log.JSON }),
	),
	field("auto_create", boolean, func(d *document) *bool { return &d.Broker.AutoCreate }),
	named("providers", providerKeys.form, (*loader).addProvider),
	named("endpoints", endpointForm, (*loader).addEndpoint),
	group("defaults",
		field("bridges", defaultsFor(bridgeKeys), func(d *document) **node { return &d.bridgeDefaults }),
		field("queues", defaultsFor(queueKeys), func(d *document) **node { return &d.queueDefaults }),
		field("topics", defaultsFor(topicKeys), func(d *document) **node { return &d.topicDefaults }),
		field("saf", defaultsFor(safKeys), func(d *document) **node { return &d.safDefaults }),
	),
	named("queues", queueKeys.form, (*loader).addQueue),
	named("topics", topicKeys.form, (*loader).addTopic),
	named("saf", safKeys.form, (*loader).addImported),
	named("bridges", bridgeKeys.form, (*loader).addBridge),
)

// bridgeKeys checks only the form of each value. Package engine checks the ranges.
var bridgeKeys = section(slices.Concat(plainBridgeKeys,
	[]key[draft]{field("routes", later(form{about: "a map", each: &routeKeys.form}), func(b *draft) **node { return &b.routes })},
	fields(placementKeys(undistributed), func(b *draft) *assignment.Placement { return &b.placement }))...)

var plainBridgeKeys = []key[draft]{
	field("source", later(endpointForm), func(b *draft) **node { return &b.source }),
	field("target", later(endpointForm), func(b *draft) **node { return &b.target }),
	field("qos", level, func(b *draft) *qos.Level { return &b.QoS }),
	field("allow_degradation", boolean, func(b *draft) *bool { return &b.AllowDegradation }),
	field("selector", text, func(b *draft) *string { return &b.Selector }),
	field("unmatched", oneOf(engine.Drop, engine.DeadLetter), func(b *draft) *engine.Unmatched { return &b.Unmatched }),
	field("durable", boolean, func(b *draft) *bool { return &b.Durable }),
	field("subscription", text, func(b *draft) *string { return &b.Subscription }),
	field("started", boolean, func(b *draft) *bool { return &b.Started }),
	field("async", boolean, func(b *draft) *bool { return &b.Async }),
	field("max_idle", duration(0), func(b *draft) *time.Duration { return &b.MaxIdle }),
	group("batch",
		field("size", count[int](0), func(b *draft) *int { return &b.Batch.Size }),
		field("bytes", size[int](0), func(b *draft) *int { return &b.Batch.Bytes }),
		field("interval", duration(0), func(b *draft) *time.Duration { return &b.Batch.Interval }),
	),
	field("transaction_timeout", duration(0), func(b *draft) *time.Duration { return &b.TransactionTimeout }),
	group("reconnect",
		field("min", duration(0), func(b *draft) *time.Duration { return &b.Reconnect.Min }),
		field("increment", duration(0), func(b *draft) *time.Duration { return &b.Reconnect.Increment }),
		field("max", duration(0), func(b *draft) *time.Duration { return &b.Reconnect.Max }),
	),
	field("in_doubt", decision, func(b *draft) *engine.Decision { return &b.InDoubt }),
	field("on_expiry", oneOf(engine.KeepExpired, engine.DiscardExpired), func(b *draft) *engine.Expiry { return &b.OnExpiry }),
	group("buffer",
		field("bytes", size[int64](0), func(b *draft) *int64 { return &b.BufferBytes }),
	),
	field("rate_limit", rateKeys, func(b *draft) *engine.RateLimit { return &b.RateLimit }),
	field("reply_to", text, func(b *draft) *string { return &b.ReplyTo }),
	field("transform", steps, func(b *draft) *[]transform.Step { return &b.Transform }),
	field("log_messages", listOf(text), func(b *draft) *[]string { return &b.LogMessages }),
	field("max_hops", count[int](0), func(b *draft) *int { return &b.MaxHops }),
	field("notes", text, func(b *draft) *string { return &b.Notes }),
}

var rateKeys = section(
	field("messages", count[int](0), func(r *engine.RateLimit) *int { return &r.Messages }),
	field("bytes", size[int](0), func(r *engine.RateLimit) *int { return &r.Bytes }),
)

// providerKeys are also the keys of an endpoint's map. The URL comes first, so
// that the others replace its login.
var providerKeys = section(
	key[endpoint]{"url", reader[endpoint]{form{about: "a URL"}, (*loader).readURL}},
	field("user", text, func(e *endpoint) *string { return &e.Login.User }),
	field("password", secretText, func(e *endpoint) *adapters.Secret { return &e.Login.Password }),
	field("password_file", secretFile, func(e *endpoint) *adapters.Secret { return &e.Login.Password }),
	field("token", secretText, func(e *endpoint) *adapters.Secret { return &e.Login.Token }),
	field("token_file", secretFile, func(e *endpoint) *adapters.Secret { return &e.Login.Token }),
	field("credentials_file", secretFile, func(e *endpoint) *adapters.Secret { return &e.Login.Credentials }),
	key[endpoint]{"oauth", reader[endpoint]{oauthKeys.form, (*loader).readOAuth}},
	key[endpoint]{"tls", reader[endpoint]{tlsKeys.form, (*loader).readTLS}},
)

var oauthKeys = section(
	field("token_url", text, func(o *adapters.OAuth) *string { return &o.TokenURL }),
	field("client_id", text, func(o *adapters.OAuth) *string { return &o.ClientID }),
	field("client_secret_file", secretFile, func(o *adapters.OAuth) *adapters.Secret { return &o.ClientSecret }),
	field("scopes", words, func(o *adapters.OAuth) *string { return &o.Scopes }),
)

var tlsKeys = section(
	field("ca", existingFile, func(t *adapters.TLS) *string { return &t.CA }),
	field("cert", existingFile, func(t *adapters.TLS) *string { return &t.Cert }),
	field("key", existingFile, func(t *adapters.TLS) *string { return &t.Key }),
)

var (
	decision = oneOf(engine.Hold, engine.Resend, engine.Skip)
	drainAll = choice([]string{"in-flight", "all"}, false, true)
	logLevel = choice([]string{"debug", "info", "warn", "error"}, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError)
	logJSON  = choice([]string{"text", "json"}, false, true)
)
