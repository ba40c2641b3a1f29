package rabbitmq

import (
	"context"
	"maps"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

func TestEachParameterOfRabbitMQsClientsIsTakenOrRefusedWithTheReason(t *testing.T) {
	for query, words := range map[string]string{
		"heartbeat=30&connection_timeout=10000&channel_max=2047": "",
		"channel_max=0&auth_mechanism=PLAIN":                     "",
		"verify=verify_peer&server_name_indication=MQ":           "",
		"heartbeat=0":                        "only heartbeats show a dead link",
		"heartbeat=30s":                      "a number of seconds",
		"heartbeet=30":                       `did you mean "heartbeat"`,
		"connection_timeout=-1":              "a number of milliseconds",
		"channel_max=1":                      "Ferry needs several",
		"auth_mechanism=external":            "tls.cert",
		"auth_mechanism=kerberos":            "plain, external",
		"auth_mechanism=amqplain":            "write plain",
		"auth_mechanism=plain&auth=external": "keep one",
		"verify=verify_none":                 "always checks",
		"server_name_indication=other":       "as the host",
		"cacertfile=/ca.pem":                 "tls: {ca: FILE}",
		"certfile=/c.pem":                    "tls: {cert: FILE}",
		"keyfile=/k.pem":                     "tls: {key: FILE}",
		"password=hush":                      "encrypted key",
		"fail_if_no_peer_cert=true":          "the broker's side",
		"depth=2":                            "chain of certificates",
		"frame_max=8192":                     "must fit one frame",
	} {
		_, err := parsePlace(describeLink(t, "amqps://mq:5671?queue=q&"+query), asEither)
		if (err == nil) != (words == "") || err != nil && (!strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hush")) {
			t.Errorf("%s: got %v, want %q", query, err, words)
		}
	}
	_, err := parsePlace(describeLink(t, "amqp://mq?queue=q&verify=verify_peer"), asEither)
	wantError(t, err, "write amqps://")
}

func TestTheBrokerAgreesToWhatAPastedURLAsksFor(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.useQueue(rabbitpeer.Classic, nil)
		maps.Copy(r.link.Endpoint.Params, map[string]string{"heartbeat": "30", "channel_max": "32", "connection_timeout": "20000", "auth_mechanism": "plain"})
		r.link.Timeout = time.Minute
		r.passOne()
		for end, heartbeat := range map[role]time.Duration{asSource: 30 * time.Second, asTarget: 20 * time.Second} {
			conn, err := r.adapter.(*adapter).connect(r.ctx, r.link, string(end))
			r.must(err)
			if agreed := conn.Config; agreed.Heartbeat != heartbeat || agreed.ChannelMax != 32 {
				r.Errorf("a %s has agreed on %s and %d channels", end, agreed.Heartbeat, agreed.ChannelMax)
			}
			conn.close()
		}
	})
}

func TestConnectionTimeoutBoundsTheDial(t *testing.T) {
	var allowed time.Duration
	a := New(Options{Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		deadline, _ := ctx.Deadline()
		allowed = time.Until(deadline)
		<-ctx.Done()
		return nil, ctx.Err()
	}})
	if _, err := a.OpenTarget(t.Context(), describeLink(t, "amqp://mq?queue=q&connection_timeout=50")); err == nil || allowed > 50*time.Millisecond {
		t.Errorf("the dial had %s, and gave %v", allowed, err)
	}
}
