package stomp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// server is a broker as its greeting names it, such as "ActiveMQ/5.17.2".
type server string

func (s server) isActiveMQ() bool { return strings.HasPrefix(string(s), "ActiveMQ/") }

// isFerry is true of Ferry's own listener.
func (s server) isFerry() bool { return s == "Ferry" }

// check refuses other brokers. STOMP itself has no lock, no browser and no lasting
// message id, so every guarantee here rests on what ActiveMQ adds to it.
func (s server) check() error {
	switch name := string(s); {
	case s.isActiveMQ(), s.isFerry():
		return nil
	case strings.HasPrefix(name, "RabbitMQ"):
		return adapters.Unfit("the broker is %.80q, and stomp:// is for ActiveMQ Classic; use amqp:// with RabbitMQ's AMQP port, such as amqp://HOST:5672?queue=NAME", name)
	case strings.Contains(name, "Artemis"):
		return adapters.Unfit("the broker is %.80q, and stomp:// is for ActiveMQ Classic; use amqp10:// with Artemis's AMQP port, such as amqp10://HOST:5672?queue=NAME", name)
	}
	return adapters.Unfit("the broker calls itself %.80q, and stomp:// is for ActiveMQ Classic; if the broker also speaks AMQP 1.0, use amqp10://", s)
}

// hasJavaText is true of the releases that pass a text between STOMP and JMS clients
// unconverted. 5.18.6 and 6.1.4 convert it (AMQ-8398).
func (s server) hasJavaText() bool {
	v := make([]int, 3)
	_, _ = fmt.Sscanf(string(s), "ActiveMQ/%d.%d.%d", &v[0], &v[1], &v[2]) // what is missing stays 0
	return v[0] == 5 && slices.Compare(v, []int{5, 18, 6}) < 0 || v[0] == 6 && slices.Compare(v, []int{6, 1, 4}) < 0
}

// fit lowers caps to what Ferry's own listener can keep. It has no room for a marker, and
// two of its messages may have one id.
func (s server) fit(caps *qos.Caps) {
	if !s.isFerry() {
		return
	}
	caps.Means, caps.OnceLimits, caps.Limits = "", nil, nil
	if caps.Best == qos.ExactlyOnce {
		caps.Best = qos.DuplicateOkay
		caps.Obstacle = "this is a Ferry's STOMP listener, which keeps no proof; use ferry:// with that Ferry's HTTP port"
	}
}
