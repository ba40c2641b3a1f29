package kafka

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go/compress"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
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
	startAt     time.Time

	create               bool
	partitions, replicas int
}

func parseSource(e adapters.Endpoint) (place, error) {
	p, err := parsePlace(e)
	u := kit.Params{Endpoint: e, Err: err}
	u.Refuse(p.keyFrom != "", "key_from is for a target; remove it")
	return p, u.Err
}

func parseTarget(e adapters.Endpoint) (place, error) {
	p, err := parsePlace(e)
	u := kit.Params{Endpoint: e, Err: err}
	u.Refuse(u.Given("start"), "start is for a source; remove it")
	return p, u.Err
}

// parsePlace reports every mistake at once.
func parsePlace(e adapters.Endpoint) (place, error) {
	u := &kit.Params{Endpoint: e}
	u.Add(e.Allow("topic", "tls", "sasl", "compression", "key_from", "start", "create", "partitions", "replicas"))
	start, startAt := u.Start("oldest", "new")
	p := place{
		topic:       e.Params["topic"],
		tls:         u.Flag("tls") || e.TLS != adapters.TLS{},
		sasl:        choice(u, "sasl", saslPlain, saslSHA256, saslSHA512, saslBearer),
		compression: compress.Compression(max(0, slices.Index(compressions, choice(u, "compression", compressions...)))),
		keyFrom:     e.Params["key_from"],
		startNew:    start == "new",
		startAt:     startAt,
		create:      u.Flag("create"),
		partitions:  count(u, "partitions", maxPartitions),
		replicas:    count(u, "replicas", math.MaxInt16),
	}
	u.Refuse(p.topic == "", "a Kafka endpoint needs a topic; write it like kafka://host:9092?topic=orders")
	u.Refuse(p.topic != "" && !topicPattern.MatchString(p.topic) || p.topic == "." || p.topic == "..",
		`%.260q cannot be a Kafka topic; use up to 249 of A-Z, a-z, 0-9, ".", "_" and "-"`, p.topic)
	u.Refuse(p.tls && strings.EqualFold(e.Params["tls"], "false"), "tls=false contradicts the TLS files; remove one or the other")
	u.Refuse(e.Path != "", "a Kafka URL has no path; name the topic with ?topic=")
	u.Refuse(u.Given("key_from") && p.keyFrom == "", "key_from is empty; name a field, such as correlation_id, or a property")
	u.Refuse(!p.create && (p.partitions != clusterDefault || p.replicas != clusterDefault),
		"partitions and replicas are for a topic that Ferry creates; add create=true, or remove them")
	u.Add(checkLogin(e, p.sasl))
	return p, u.Err
}

// choice gives "" for a parameter that is missing or wrong.
func choice(u *kit.Params, name string, choices ...string) string {
	value, given := u.Endpoint.Params[name]
	for _, each := range choices {
		if spelling.Fold(value) == spelling.Fold(each) {
			return each
		}
	}
	u.Refuse(given, "%s cannot be %.40q; use one of %s", name, value, strings.Join(choices, ", "))
	return ""
}

// count gives clusterDefault for a parameter that is missing.
func count(u *kit.Params, name string, most int) int {
	value, given := u.Endpoint.Params[name]
	if !given {
		return clusterDefault
	}
	n, err := strconv.Atoi(value)
	u.Refuse(err != nil || n < 1 || n > most, "%s must be a number from 1 to %d, not %.40q", name, most, value)
	return n
}
