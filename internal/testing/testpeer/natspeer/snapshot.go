package natspeer

import (
	"encoding/json"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// Snapshot is what "nats stream backup" saves.
type Snapshot struct {
	// head has the stream's config and state, as a restore asks for them.
	head   []byte
	chunks [][]byte
}

// Backup takes a snapshot of the stream, with or without its consumers.
func (s *Stream) Backup(t testing.TB, consumers bool) (snapshot Snapshot) {
	t.Helper()
	chunks, err := s.peer.Conn.SubscribeSync(s.peer.Conn.NewInbox())
	must(t, err)
	defer func() { _ = chunks.Unsubscribe() }()
	request, err := json.Marshal(struct {
		To          string `json:"deliver_subject"`
		NoConsumers bool   `json:"no_consumers"`
	}{chunks.Subject, !consumers})
	must(t, err)
	var head struct {
		Config json.RawMessage `json:"config"`
		State  json.RawMessage `json:"state"`
	}
	must(t, json.Unmarshal(s.peer.ask(t, "$JS.API.STREAM.SNAPSHOT."+s.Name, request), &head))
	snapshot.head, err = json.Marshal(head)
	must(t, err)
	for {
		chunk, err := chunks.NextMsg(patience)
		if must(t, err); len(chunk.Data) == 0 {
			return snapshot
		}
		if snapshot.chunks = append(snapshot.chunks, chunk.Data); chunk.Reply != "" {
			must(t, chunk.Respond(nil))
		}
	}
}

// Restore puts a snapshot in the place of the stream.
func (s *Stream) Restore(t testing.TB, snapshot Snapshot) {
	t.Helper()
	s.Delete(t)
	var ready struct {
		To string `json:"deliver_subject"`
	}
	must(t, json.Unmarshal(s.peer.ask(t, "$JS.API.STREAM.RESTORE."+s.Name, snapshot.head), &ready))
	for _, chunk := range snapshot.chunks {
		s.peer.ask(t, ready.To, chunk)
	}
	s.peer.ask(t, ready.To, nil)
}

// Edit changes the stream's config.
func (s *Stream) Edit(t testing.TB, change func(*jetstream.StreamConfig)) {
	t.Helper()
	config := s.Info(t).Config
	change(&config)
	_, err := s.peer.JetStream.UpdateStream(t.Context(), config)
	must(t, err)
}

// ask makes a request that JetStream must not refuse.
func (p *Peer) ask(t testing.TB, subject string, request []byte) []byte {
	t.Helper()
	reply, err := p.Conn.Request(subject, request, patience)
	must(t, err)
	var answer struct {
		Error *jetstream.APIError `json:"error"`
	}
	if json.Unmarshal(reply.Data, &answer) == nil && answer.Error != nil {
		t.Fatalf("%s: %v", subject, answer.Error)
	}
	return reply.Data
}
