package nats

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

// The tokens of a transform's destination that are no plain words.
var (
	wildcardToken = regexp.MustCompile(`^(?:\$(\d+)|\{\{\s*[wW]ildcard\s*\(\s*(\d+)\s*\)\s*\}\})$`)
	numberToken   = regexp.MustCompile(`^\{\{\s*(?:[pP]artition|[rR]andom)\s*\(`)
)

// transformed gives a filter for what a transform makes of the subjects that filter
// matches, all of which its source must cover. exact says that it makes no others match.
func transformed(t jetstream.SubjectTransformConfig, filter string) (result string, exact bool) {
	if t.Destination == "" {
		return filter, true
	}
	given := strings.Split(filter, ".")
	var wildcards []string
	var rest string
	for i, token := range strings.Split(cmp.Or(t.Source, ">"), ".") {
		switch token {
		case "*":
			wildcards = append(wildcards, given[i])
		case ">":
			rest = strings.Join(given[i:], ".")
		}
	}
	dropped := slices.Clone(wildcards)
	tokens := strings.Split(t.Destination, ".")
	for i, token := range tokens {
		switch match := wildcardToken.FindStringSubmatch(token); {
		case token == ">":
			tokens[i] = cmp.Or(rest, token)
		case numberToken.MatchString(token):
			tokens[i] = "*"
		case match != nil:
			n, _ := strconv.Atoi(match[1] + match[2])
			if n < 1 || n > len(wildcards) {
				return ">", false
			}
			tokens[i], dropped[n-1] = wildcards[n-1], "*"
		case strings.HasPrefix(token, "{{"):
			// It may make any number of tokens.
			return strings.Join(append(tokens[:i], ">"), "."), false
		}
	}
	return strings.Join(tokens, "."), !slices.ContainsFunc(dropped, func(token string) bool { return token != "*" })
}

func destination(t jetstream.SubjectTransformConfig) string {
	result, _ := transformed(t, cmp.Or(t.Source, ">"))
	return result
}

// storedSubjects gives filters that together match whatever the stream stores.
func storedSubjects(config jetstream.StreamConfig) []string {
	subjects := slices.Clone(config.Subjects)
	for _, from := range append(slices.Clip(config.Sources), config.Mirror) {
		if from == nil {
			continue
		}
		for _, t := range from.SubjectTransforms {
			subjects = append(subjects, destination(t))
		}
		if len(from.SubjectTransforms) == 0 {
			subjects = append(subjects, cmp.Or(from.FilterSubject, ">"))
		}
	}
	if t := config.SubjectTransform; t != nil {
		subjects = slices.DeleteFunc(subjects, func(s string) bool { return covers(cmp.Or(t.Source, ">"), s) })
		subjects = append(subjects, destination(*t))
	}
	return subjects
}

// storedFilter gives the filter for a source's subject. A consumer sees subjects as they
// are stored, while users also name them as they are published.
func storedFilter(config jetstream.StreamConfig, subject string) (string, error) {
	if subject == "" {
		return "", nil
	}
	stored := storedSubjects(config)
	refusal := adapters.Unfit("stream %q stores its messages under %s, where Ferry cannot pick out those of the subject %q; give a subject as it is stored, or only stream=%[1]s",
		config.Name, strings.Join(stored, ", "), subject)
	switch t := config.SubjectTransform; {
	case t == nil || !overlap(cmp.Or(t.Source, ">"), subject):
	case len(config.Sources) == 0 && coversAll(subject, config.Subjects):
		return "", nil
	case overlap(destination(*t), subject):
	case !covers(cmp.Or(t.Source, ">"), subject):
		return "", refusal
	default:
		if filter, exact := transformed(*t, subject); exact {
			return filter, nil
		}
		return "", refusal
	}
	switch {
	case slices.ContainsFunc(stored, func(s string) bool { return overlap(s, subject) }):
		return subject, nil
	case slices.Equal(stored, config.Subjects):
		return "", adapters.UnfitError{Err: notCaptured(config, subject)}
	}
	return "", refusal
}

// useStoredFilter makes the place's subject the filter for its consumer.
func (s *stream) useStoredFilter(ctx context.Context) error {
	subject := s.place.subject
	filter, err := storedFilter(s.config, subject)
	if s.place.subject = filter; err != nil || filter == subject || filter == "" {
		return err
	}
	older, err := s.next(ctx, 1, subject)
	if older.sequence != 0 {
		return adapters.Unfit("stream %q holds messages under %q, and its subject_transform now stores them under %q; give only stream=%[1]s, or the new subject",
			s.config.Name, subject, filter)
	}
	return err
}

// narrows says whether the stream may hold messages that the subject leaves out.
func (p place) narrows(config jetstream.StreamConfig) bool {
	return p.subject != "" && !coversAll(p.subject, storedSubjects(config))
}

func coversAll(filter string, subjects []string) bool {
	return !slices.ContainsFunc(subjects, func(s string) bool { return !covers(filter, s) })
}

func captures(config jetstream.StreamConfig, subject string) bool {
	return slices.ContainsFunc(config.Subjects, func(s string) bool { return covers(s, subject) })
}

func notCaptured(config jetstream.StreamConfig, subject string) error {
	return fmt.Errorf("stream %q does not capture the subject %q, only %s; change the subject, or add it to the stream",
		config.Name, subject, strings.Join(config.Subjects, ", "))
}

// door is the transform by which a stream stores any subject, though no two streams
// may capture the same: what is published to NAME.~.a.b is stored as a.b.
func door(stream string) jetstream.SubjectTransformConfig {
	return jetstream.SubjectTransformConfig{Source: stream + ".~.>", Destination: ">"}
}

// doorPrefix is what goes before a subject to pass the stream's door, or "" if it has none.
func doorPrefix(config jetstream.StreamConfig) string {
	if t := config.SubjectTransform; t == nil || *t != door(config.Name) || !captures(config, t.Source) {
		return ""
	}
	return strings.TrimSuffix(config.SubjectTransform.Source, ">")
}
