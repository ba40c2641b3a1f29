package rabbitpeer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// Eval gives the value of Erlang expressions on the broker. The methods below call
// what RabbitMQ's tools call, and spare the second that such a tool takes to start.
func (b *Broker) Eval(t testing.TB, expressions string) string {
	t.Helper()
	// Its own random names depend on the second, so calls side by side would collide.
	call := b.program("erl_call", "-address", testnet.Address(b.port+nodePort), "-h", Name("call"), "-e")
	call.Stdin = strings.NewReader(expressions + ".\n")
	output, err := call.Run()
	value, succeeded := strings.CutPrefix(strings.TrimSpace(output), "{ok, ")
	if err != nil || !succeeded {
		t.Fatalf("RabbitMQ %s: %s: %s %v", b.Version, expressions, output, err)
	}
	return strings.TrimSuffix(value, "}")
}

// must evaluates a call that answers ok.
func (b *Broker) must(t testing.TB, format string, texts ...string) {
	t.Helper()
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = erlangText(text)
	}
	call := fmt.Sprintf(format, args...)
	if answer := b.Eval(t, `lists:flatten(io_lib:format("~p", [begin `+call+` end]))`); answer != `"ok"` {
		t.Fatalf("RabbitMQ %s: %s: %s", b.Version, call, answer)
	}
}

func erlangText(text string) string { return fmt.Sprintf("<<%q/utf8>>", text) }

// SetPolicy gives the queues whose names match a pattern a definition in JSON, until the test ends.
func (b *Broker) SetPolicy(t testing.TB, pattern, definition string) {
	t.Helper()
	b.setPolicy(t, "", pattern, definition)
}

// SetOperatorPolicy is SetPolicy for an operator policy.
func (b *Broker) SetOperatorPolicy(t testing.TB, pattern, definition string) {
	t.Helper()
	b.setPolicy(t, "_op", pattern, definition)
}

func (b *Broker) setPolicy(t testing.TB, kind, pattern, definition string) {
	t.Helper()
	name := Name("policy")
	b.must(t, `rabbit_policy:parse_set`+kind+`(<<"/">>, %s, %s, %s, 0, <<"queues">>, <<"guest">>)`, name, pattern, definition)
	t.Cleanup(func() { b.must(t, `rabbit_policy:delete`+kind+`(<<"/">>, %s, <<"guest">>)`, name) })
}

// AddUser makes a user with these rights on the default vhost, each a pattern.
func (b *Broker) AddUser(t testing.TB, name, password, configure, write, read string) {
	t.Helper()
	b.must(t, `rabbit_auth_backend_internal:add_user(%s, %s, <<"guest">>)`, name, password)
	b.SetPermissions(t, name, configure, write, read)
}

// SetPermissions replaces a user's rights on the default vhost.
func (b *Broker) SetPermissions(t testing.TB, user, configure, write, read string) {
	t.Helper()
	b.must(t, `rabbit_auth_backend_internal:set_permissions(%s, <<"/">>, %s, %s, %s, <<"guest">>)`, user, configure, write, read)
}

// Drain is "rabbitmq-upgrade drain": the node closes its clients' connections, takes no more, and hands over the queues that it leads.
func (b *Broker) Drain(t testing.TB) {
	t.Helper()
	b.must(t, "rabbit_maintenance:drain()")
}

// Revive undoes Drain, as a restart does too.
func (b *Broker) Revive(t testing.TB) {
	t.Helper()
	b.must(t, "rabbit_maintenance:revive()")
}
