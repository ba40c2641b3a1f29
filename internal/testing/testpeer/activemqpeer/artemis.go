package activemqpeer

import (
	"path/filepath"
	"testing"
)

// artemis speaks STOMP and AMQP 1.0 at both Address and AMQPAddress, and has the settings of a
// broker that its installer has made. Its logins and their rights are ActiveMQ's. It does not create
// queues named "fixed.…" by itself, and those named "small.…" refuse messages past 64 KiB.
func artemis(t testing.TB, logins string) release {
	t.Helper()
	jars := needJars(t, "artemis-2.57.0")
	return release{jars: jars, class: filepath.Join(classes, "testdata", "Artemis.java"), option: logins}
}

// SharedArtemis is Shared for that other broker.
func SharedArtemis(t testing.TB) *Broker {
	t.Helper()
	return sharedArtemis.get(t, artemis(t, "logins"))
}

// OwnArtemis is Own for that other broker.
func OwnArtemis(t testing.TB) *Broker {
	t.Helper()
	return own(t, artemis(t, "logins"))
}

// OpenArtemis is OwnArtemis with no logins.
func OpenArtemis(t testing.TB) *Broker {
	t.Helper()
	return own(t, artemis(t, "open"))
}
