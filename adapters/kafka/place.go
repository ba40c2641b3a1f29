package kafka

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/kafka-go/compress"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/spelling"
)

const (
	defaultPort = 9092
	// maxPartitions bounds what a cluster's answers can make Ferry allocate.
	maxPartitions = 100_000
	// clusterDefault leaves a number to the cluster when a topic is created.
	clusterDefault = -1
)

var (
	topicPattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
	// compressions are in the order of their codes in a record batch.
	compressions = []string{"none", "gzip", "snappy", "lz4", "zstd"}
)

// place is what an endpoint's URL says.
type place struct {
	topic       string
	tls         bool
	sasl        string
	compression compress.Compression
	keyFrom     string
	startNew    bool

	create               bool
	partitions, replicas int
}

func parseSource(e adapters.Endpoint) (place, error) {
	p, err := parsePlace(e)
	if p.keyFrom != "" {
		err = errors.Join(err, errors.New("key_from is for a target; remove it"))
	}
	return p, err
}

func parseTarget(e adapters.Endpoint) (place, error) {
	p, err := parsePlace(e)
	if _, given := e.Params["start"]; given {
		err = errors.Join(err, errors.New("start is for a source; remove it"))
	}
	return p, err
}

// parsePlace reports every mistake at once.
func parsePlace(e adapters.Endpoint) (place, error) {
	u := params{Endpoint: e}
	u.fault(e.Allow("topic", "tls", "sasl", "compression", "key_from", "start", "create", "partitions", "replicas"))
	p := place{
		topic:       e.Params["topic"],
		tls:         u.flag("tls") || e.TLS != adapters.TLS{},
		sasl:        u.choice("sasl", saslPlain, saslSHA256, saslSHA512, saslBearer),
		compression: compress.Compression(max(0, slices.Index(compressions, u.choice("compression", compressions...)))),
		keyFrom:     e.Params["key_from"],
		startNew:    u.choice("start", "oldest", "new") == "new",
		create:      u.flag("create"),
		partitions:  u.number("partitions", maxPartitions),
		replicas:    u.number("replicas", math.MaxInt16),
	}
	switch {
	case p.topic == "":
		u.fault(errors.New("a Kafka endpoint needs a topic; write it like kafka://host:9092?topic=orders"))
	case !topicPattern.MatchString(p.topic) || p.topic == "." || p.topic == "..":
		u.fault(fmt.Errorf(`%.260q cannot be a Kafka topic; use up to 249 of A-Z, a-z, 0-9, ".", "_" and "-"`, p.topic))
	}
	if p.tls && strings.EqualFold(e.Params["tls"], "false") {
		u.fault(errors.New("tls=false contradicts the TLS files; remove one or the other"))
	}
	if e.Path != "" {
		u.fault(errors.New("a Kafka URL has no path; name the topic with ?topic="))
	}
	if _, given := e.Params["key_from"]; given && p.keyFrom == "" {
		u.fault(errors.New("key_from is empty; name a field, such as correlation_id, or a property"))
	}
	if !p.create && (p.partitions != clusterDefault || p.replicas != clusterDefault) {
		u.fault(errors.New("partitions and replicas are for a topic that Ferry creates; add create=true, or remove them"))
	}
	u.fault(checkLogin(e, p.sasl))
	return p, u.faults
}

// params reads an endpoint's parameters, and gathers the mistakes in them.
type params struct {
	adapters.Endpoint
	faults error
}

func (u *params) fault(err error) { u.faults = errors.Join(u.faults, err) }

func (u *params) flag(name string) bool {
	set, err := u.Flag(name)
	u.fault(err)
	return set
}

// choice gives "" for a parameter that is missing or wrong.
func (u *params) choice(name string, choices ...string) string {
	value, given := u.Params[name]
	for _, choice := range choices {
		if spelling.Fold(value) == spelling.Fold(choice) {
			return choice
		}
	}
	if given {
		// Not the nearest one, which for "latest" would be "oldest".
		u.fault(fmt.Errorf("%s cannot be %.40q; use one of %s", name, value, strings.Join(choices, ", ")))
	}
	return ""
}

func (u *params) number(name string, most int) int {
	value, given := u.Params[name]
	if !given {
		return clusterDefault
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 || n > most {
		u.fault(fmt.Errorf("%s must be a number from 1 to %d, not %.40q", name, most, value))
	}
	return n
}
