package nats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

var errNoStream = errors.New("create it, or add create=true")

// stream is a connection to one JetStream stream.
type stream struct {
	*conn
	config jetstream.StreamConfig
	// version is that of the stream's leader.
	version version
	// created is zero while the stream waits for create=true to make it.
	created time.Time
	// consumers is how many the stream had when the connection began.
	consumers int
}

// openStream finds the place's stream, and changes nothing.
func openStream(ctx context.Context, c *conn) (*stream, error) {
	connected := c.nc.ConnectedServerVersion()
	s := &stream{conn: c, config: c.place.newStream(), version: parseVersion(connected)}
	if s.version.before(oldest) {
		return nil, tooOld(fmt.Sprintf("NATS %.40s", connected))
	}
	s.config.AllowAtomicPublish = !s.version.before(earlyChecks)
	err := s.findName(ctx)
	if err == nil {
		_, err = s.learn(ctx)
	}
	if err != nil && (!errors.Is(err, errNoStream) || !c.place.create) {
		return nil, err
	}
	return s, nil
}

// learn is the first info, which the later ones must agree with.
func (s *stream) learn(ctx context.Context) (*jetstream.StreamInfo, error) {
	info, err := s.info(ctx)
	if err != nil {
		return nil, err
	}
	s.consumers = info.State.Consumers
	if s.config, s.created, s.version = info.Config, info.Created, versionOf(info); s.version.before(oldest) {
		return nil, tooOld(fmt.Sprintf("the server of stream %q", s.config.Name))
	}
	return info, nil
}

func (s *stream) findName(ctx context.Context) error {
	if s.place.stream != "" {
		return nil
	}
	var names []string
	list := s.js.StreamNames(ctx, jetstream.WithStreamListSubject(s.place.subject))
	for name := range list.Name() {
		names = append(names, name)
	}
	switch {
	case list.Err() != nil:
		return fmt.Errorf("looking for the stream of subject %q: %w", s.place.subject, s.explain(list.Err()))
	case len(names) == 0:
		return fmt.Errorf("no stream captures the subject %q; %w (for plain NATS, add core=true; %s)", s.place.subject, errNoStream, s.domainHint())
	case len(names) > 1:
		return fmt.Errorf("the subject %q spans the streams %s; pick one with stream=NAME", s.place.subject, strings.Join(names, ", "))
	}
	s.config.Name = names[0]
	return nil
}

// info gives the stream's state as its leader has it.
func (s *stream) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	handle, err := s.js.Stream(ctx, s.config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("stream %q does not exist; %w (%s)", s.config.Name, errNoStream, s.domainHint())
	}
	if err != nil {
		return nil, s.fault(err)
	}
	info := handle.CachedInfo()
	switch {
	case info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == ""):
		return nil, fmt.Errorf("stream %q has no leader; most of its servers must be up", s.config.Name)
	case s.created.IsZero():
		return info, nil
	case !s.created.Equal(info.Created):
		return nil, fmt.Errorf("stream %q was restored, or deleted and created again", s.config.Name)
	}
	return info, s.checkUnchanged(info.Config)
}

// ensure is info, after creating the stream if that is due.
func (s *stream) ensure(ctx context.Context) (*jetstream.StreamInfo, error) {
	if !s.created.IsZero() {
		return s.info(ctx)
	}
	if _, err := s.js.CreateStream(ctx, s.config); err != nil {
		return nil, fmt.Errorf("creating %w", s.fault(err))
	}
	return s.learn(ctx)
}

// fault names the stream in an error of the client's.
func (s *stream) fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("stream %q: %w", s.config.Name, s.explain(err))
}

// entry is a stored message's place, time and Nats-Msg-Id.
type entry struct {
	sequence uint64
	stored   time.Time
	id       string
	// header is the whole block as it is stored. Only next gives it.
	header []byte
}

// next gives the first message from this sequence on that matches the filter, or
// the zero entry. The client's GetMsg may ask a replica that lags; this asks the
// leader.
func (s *stream) next(ctx context.Context, from uint64, filter string) (entry, error) {
	request, _ := json.Marshal(struct {
		Sequence uint64 `json:"seq"`
		Filter   string `json:"next_by_subj"`
	}{from, filter})
	// A cluster that changes its leader drops requests without a word.
	ctx, cancel := context.WithTimeout(ctx, s.link.Timeout)
	defer cancel()
	reply, err := s.nc.RequestWithContext(ctx, s.place.api()+"STREAM.MSG.GET."+s.config.Name, request)
	if err != nil {
		return entry{}, s.fault(err)
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message struct {
			Sequence uint64    `json:"seq"`
			Header   []byte    `json:"hdrs"`
			Time     time.Time `json:"time"`
		} `json:"message"`
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return entry{}, s.fault(err)
	}
	if answer.Error != nil && answer.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		return entry{}, s.fault(answer.Error)
	}
	// Missing or malformed headers hold no id of Ferry's.
	header, _ := nats.DecodeHeadersMsg(answer.Message.Header)
	return entry{answer.Message.Sequence, answer.Message.Time, header.Get(jetstream.MsgIDHeader), answer.Message.Header}, nil
}

func encodeState[T position | ledger](state T) []byte {
	data, _ := json.Marshal(state) // it has only numbers, text and the server's times
	return data
}

func decodeState[T position | ledger](data []byte) (state T, err error) {
	if len(data) > 0 {
		if err := json.Unmarshal(data, &state); err != nil {
			return state, fmt.Errorf("the stored position in the stream is damaged: %w", err)
		}
	}
	return state, nil
}

// version is that of a server: major, minor and patch.
type version [3]int

var (
	// oldest is the first that passes Ferry's tests. 2.10.18 leaves acks unanswered, and
	// its duplicate window cannot tell a consumed message from a refused one.
	oldest = version{2, 10, 27}
	// From cleanMirrors on, a mirror ignores the Nats-Expected headers of what it copies.
	cleanMirrors = version{2, 11, 8}
	// earlyChecks brought atomic publish. From then on a replicated stream checks a
	// publish before it notes its id.
	earlyChecks = version{2, 12}
)

func parseVersion(text string) (v version) {
	_, _ = fmt.Sscanf(text, "%d.%d.%d", &v[0], &v[1], &v[2]) // what is missing counts as old
	return v
}

func (v version) before(other version) bool { return slices.Compare(v[:], other[:]) < 0 }

// versionOf is that of the stream's leader, which a leaf node or an upgrade can make
// differ from the connected server's. Those that do not say are 2.10 if they give
// their clock, and are then taken for the oldest that serves.
func versionOf(info *jetstream.StreamInfo) version {
	if text := info.Config.Metadata["_nats.ver"]; text != "" {
		return parseVersion(text)
	}
	if info.TimeStamp.IsZero() {
		return version{}
	}
	return oldest
}

func tooOld(server string) error {
	return adapters.Unfit("%s is too old for Ferry's use of JetStream; upgrade nats-server to %d.%d.%d or later", server, oldest[0], oldest[1], oldest[2])
}
