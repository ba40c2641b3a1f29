package nats

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

func TestATransformedFilterMatchesWhatTheServerStores(t *testing.T) {
	destinations := rapid.SliceOfN(rapid.SampledFrom([]string{
		"a", "c", "$1", "{{wildcard(2)}}", "{{ Wildcard( 1 ) }}", "{{partition(2,1)}}", "{{split(1,-)}}",
	}), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		config := jetstream.SubjectTransformConfig{Source: "in.*.*.>"}
		for _, token := range destinations.Draw(t, "destination") {
			config.Destination += token + "."
		}
		config.Destination += ">"
		filter := rapid.StringMatching(`in\.[ab*]\.[ab*]\.[ab*>]`).Draw(t, "filter")
		subject := rapid.StringMatching(`in\.(a|b|a-b)\.[ab]\.[ab](\.a)?`).Draw(t, "subject")
		transform, err := server.NewSubjectTransform(config.Source, config.Destination)
		if err != nil {
			t.Fatal(err)
		}
		result, exact := transformed(config, filter)
		wanted, matched := covers(filter, subject), covers(result, transform.TransformSubject(subject))
		if wanted && !matched || exact && matched && !wanted {
			t.Fatalf("the filter became %q (exact: %t), and the subject %q", result, exact, transform.TransformSubject(subject))
		}
	})
}

func TestASourceIsNamedByItsPublishedOrItsStoredSubjects(t *testing.T) {
	onEachVersion(t, func(t *testing.T, peer *natspeer.Peer) {
		stream := peer.NewStream(t, jetstream.StreamConfig{
			Subjects: []string{"in.*.*"}, SubjectTransform: &jetstream.SubjectTransformConfig{Source: "in.*.*", Destination: "out.{{wildcard(1)}}"},
		})
		subjects := []string{"in.eu.a", "in.us.a", "in.eu.b"}
		stream.PublishMsgs(t, 3, func(i int) *nats.Msg { return &nats.Msg{Subject: subjects[i], Data: []byte(subjects[i])} })
		eu := []string{"in.eu.a", "in.eu.b"}
		for subject, want := range map[string][]string{"in.>": subjects, "in.eu.*": eu, "out.eu": eu} {
			b := newBridge(t, peer.URL("stream="+stream.Name+"&subject="+subject))
			b.link.Durable = false
			source, _ := b.openSource()
			wantBodies(t, b.takeBodies(source, len(want)), want)
		}
		// The first release had moved past them all.
		b := newBridge(t, peer.URL("subject=in.eu.*"))
		b.keep(fmt.Appendf(nil, `{"stream":%q,"created":%q,"filter":"in.eu.*","sequence":3}`, stream.Name, stream.Info(t).Created.Format(time.RFC3339Nano)))
		source, _ := b.openSource()
		wantBodies(t, b.takeBodies(source, len(eu)), eu)

		for _, subject := range []string{"in.eu.a", "other"} {
			_, err := New(Options{}).OpenSource(soon(t), newBridge(t, peer.URL("stream="+stream.Name+"&subject="+subject)).link)
			wantUnfit(t, err, "under out.*", subject)
		}

		later := peer.NewStream(t, jetstream.StreamConfig{})
		publish(t, later, "before")
		later.Edit(t, func(config *jetstream.StreamConfig) {
			config.SubjectTransform = &jetstream.SubjectTransformConfig{Source: later.Name + ".>", Destination: "later.>"}
		})
		_, err := New(Options{}).OpenSource(soon(t), newBridge(t, later.URL()).link)
		wantUnfit(t, err, "subject_transform", "later.in")
	})
}

func TestACreatedStreamStoresAnySubjectAsItIs(t *testing.T) {
	onEachVersion(t, func(t *testing.T, peer *natspeer.Peer) {
		original := peer.NewStream(t, jetstream.StreamConfig{Subjects: []string{"orders.>"}})
		b := newBridge(t, peer.URL("stream=COPY&create=true"))
		target, _ := b.openTarget()
		subjects := []string{"orders.eu", "COPY.own", "COPY.~.odd", ""}
		items := b.items(1, len(subjects))
		for i, subject := range subjects {
			items[i].Message.Subject = subject
			must(t, target.Screen(items[i].Message))
		}
		b.deliver(target, items)
		var got []string
		peer.Stream("COPY").Each(t, func(m *nats.Msg) { got = append(got, m.Subject) })
		if want := slices.Concat(subjects[:3], []string{"COPY"}); !slices.Equal(got, want) || original.Count(t) != 0 {
			t.Errorf("stored under %q, want %q; the original got %d", got, want, original.Count(t))
		}
	})
}
