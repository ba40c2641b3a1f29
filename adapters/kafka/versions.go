package kafka

import (
	"math"

	"github.com/segmentio/kafka-go/protocol"

	"github.com/ferry/ferry/adapters"
)

// spoken has the versions of each request that Ferry speaks, newest first. The older ones
// are for Kafka from 2.1 on, Redpanda and Azure Event Hubs.
var spoken = map[protocol.ApiKey][]int16{
	protocol.AddOffsetsToTxn:    {2, 0},
	protocol.AddPartitionsToTxn: {2, 0},
	protocol.ApiVersions:        {0},
	protocol.CreateTopics:       {4, 2},
	protocol.DescribeConfigs:    {1},
	protocol.EndTxn:             {2, 0},
	protocol.Fetch:              {fetchByID, 12, 10, 6},
	protocol.FindCoordinator:    {2, 1},
	protocol.InitProducerId:     {1, 0},
	protocol.ListOffsets:        {5, 4, 2},
	protocol.Metadata:           {10, 7, 5},
	protocol.OffsetCommit:       {7, 3},
	protocol.OffsetDelete:       {0},
	protocol.OffsetFetch:        {stableOffsets, 3},
	protocol.Produce:            {namesCulprits, 7},
	protocol.SaslAuthenticate:   {1, 0},
	protocol.SaslHandshake:      {1},
	protocol.TxnOffsetCommit:    {2, 0},
}

// flexibleFrom is the first version with compact lengths and tagged fields, where Ferry speaks any.
var flexibleFrom = map[protocol.ApiKey]int16{protocol.Fetch: 12, protocol.Metadata: 9, protocol.OffsetFetch: 6}

const (
	// fetchByID is the first version of Fetch that names a topic by its id, so that
	// a position in one topic is never used in its successor.
	fetchByID = 13
	// stableOffsets is the first version of OffsetFetch that can wait for a transaction.
	stableOffsets = 7
	// namesCulprits is the first version of Produce whose answer says which records are invalid.
	namesCulprits = 8
	// createsByDefaults is the first version of CreateTopics that can leave numbers to the cluster.
	createsByDefaults = 4

	anyVersion = math.MaxInt16
)

// form is how a request and its answer are written.
type form struct {
	version  int16
	flexible bool
}

// offer has the versions of each request that a broker speaks.
type offer map[protocol.ApiKey]struct{ oldest, newest int16 }

func readOffer(r *reader) (offer, error) {
	o, err := offer{}, r.code()
	r.each(func() {
		key := protocol.ApiKey(r.int16())
		o[key] = struct{ oldest, newest int16 }{r.int16(), r.int16()}
	})
	return o, err
}

// agree gives the newest form that both sides speak, up to a version.
func (o offer) agree(key protocol.ApiKey, newest int16) (form, error) {
	offered, has := o[key]
	for _, version := range spoken[key] {
		if has && offered.oldest <= version && version <= min(offered.newest, newest) {
			first, ever := flexibleFrom[key]
			return form{version: version, flexible: ever && version >= first}, nil
		}
	}
	return form{}, adapters.Unfit("it speaks none of the versions %v of Kafka's request %s; Ferry needs Kafka 2.1 or later", spoken[key], key)
}

// version is the one that the two sides agree on, or none.
func (o offer) version(key protocol.ApiKey) int16 {
	f, err := o.agree(key, anyVersion)
	if err != nil {
		return none
	}
	return f.version
}

// transacts says whether a proof can be committed with records, and read back for certain.
func (o offer) transacts() bool {
	for _, key := range []protocol.ApiKey{protocol.InitProducerId, protocol.AddPartitionsToTxn, protocol.AddOffsetsToTxn, protocol.TxnOffsetCommit, protocol.EndTxn} {
		if o.version(key) == none {
			return false
		}
	}
	return o.version(protocol.OffsetFetch) >= stableOffsets
}
