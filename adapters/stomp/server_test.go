package stomp

import (
	"errors"
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

func TestOtherBrokersAreRefusedByName(t *testing.T) {
	for name, c := range map[string]struct {
		start func(testing.TB) string
		fix   string
	}{
		"Artemis":  {func(t testing.TB) string { return activemqpeer.OwnArtemis(t).Address }, "amqp10://"},
		"RabbitMQ": {func(t testing.TB) string { return rabbitpeer.Own(t, rabbitpeer.V3).EnableSTOMP(t) }, "amqp://"},
	} {
		t.Run(name, func(t *testing.T) {
			a, link := New(Options{}), adapters.Link{Endpoint: parse(t, "stomp://guest:guest@"+c.start(t)+"?queue=q")}
			_, asSource := a.OpenSource(t.Context(), link)
			_, asTarget := a.OpenTarget(t.Context(), link)
			for _, err := range []error{asSource, asTarget} {
				if !errors.As(err, new(adapters.UnfitError)) || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), c.fix) {
					t.Errorf("got %v", err)
				}
			}
			if err := a.Forget(t.Context(), link); err != nil {
				t.Errorf("a refused bridge cannot be deleted: %v", err)
			}
		})
	}
}

func TestAnUnknownBrokerIsRefused(t *testing.T) {
	for _, s := range []server{"", "apache-apollo/1.7.1", "HornetQ/2.4", "ActiveMQ"} {
		if err := s.check(); !errors.As(err, new(adapters.UnfitError)) || !strings.Contains(err.Error(), `"`+string(s)+`"`) {
			t.Errorf("%q gives %v", s, err)
		}
	}
}

func TestOnlyOlderReleasesGetJavaText(t *testing.T) {
	for s, want := range map[server]bool{
		"ActiveMQ/5.9.0": true, "ActiveMQ/5.11.0.redhat-630187": true, "ActiveMQ/5.17.7": true, "ActiveMQ/5.18.5": true, "ActiveMQ/6.0.1": true, "ActiveMQ/6.1.3": true,
		"ActiveMQ/5.18.6": false, "ActiveMQ/5.19.0": false, "ActiveMQ/6.1.4": false, "ActiveMQ/6.2.0-SNAPSHOT": false, "ActiveMQ/7.0.0": false, "Ferry": false,
	} {
		if s.hasJavaText() != want {
			t.Errorf("%s: want %t", s, want)
		}
	}
}
