package queues

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferry/ferry/internal/base/failure"
)

// Destination names a queue or a topic.
type Destination struct {
	Topic bool
	Name  string
}

// Queue names a queue.
func Queue(name string) Destination { return Destination{Name: name} }

// Topic names a topic.
func Topic(name string) Destination { return Destination{Topic: true, Name: name} }

// ParseDestination reads queue:NAME or topic:NAME, or the same as a message's
// ReplyTo has it: /queue/NAME or /topic/NAME.
func ParseDestination(text string) (Destination, error) {
	kind, name, _ := strings.Cut(text, ":")
	if path, isPath := strings.CutPrefix(text, "/"); isPath {
		kind, name, _ = strings.Cut(path, "/")
	}
	d := Destination{Topic: strings.EqualFold(kind, "topic"), Name: name}
	if !d.Topic && !strings.EqualFold(kind, "queue") {
		return Destination{}, failure.Of(ErrInvalid, "%.80q is not a destination; write queue:NAME or topic:NAME", text)
	}
	return d, d.check()
}

// String gives queue:NAME or topic:NAME.
func (d Destination) String() string { return d.kind() + ":" + d.Name }

// Path gives /queue/NAME or /topic/NAME, the form for a message's ReplyTo.
func (d Destination) Path() string { return "/" + d.kind() + "/" + d.Name }

// Temporary says whether the name is that of a temporary queue or topic.
func (d Destination) Temporary() bool { return strings.HasPrefix(d.Name, temporaryPrefix) }

func (d Destination) kind() string {
	if d.Topic {
		return "topic"
	}
	return "queue"
}

// inWords is the destination as an error names it.
func (d Destination) inWords() string { return fmt.Sprintf("%s %q", d.kind(), d.Name) }

const (
	maxName = 255
	// ownPrefix begins the names that the broker makes up.
	ownPrefix       = "ferry."
	temporaryPrefix = ownPrefix + "temp."
)

func (d Destination) check() error {
	// Other brokers read these as wildcards and lists. Taken as letters, they
	// would match nothing in silence.
	if strings.ContainsAny(d.Name, "*>,") {
		return failure.Of(ErrInvalid, `%s %.80q has a "*", ">" or ","; there are no wildcards or lists, so name one %[1]s`, d.kind(), d.Name)
	}
	// Or a reply address in the wrong place would create a queue that nobody reads.
	for _, prefix := range []string{"queue:", "topic:", "/queue/", "/topic/"} {
		if rest, found := strings.CutPrefix(d.Name, prefix); found {
			return failure.Of(ErrInvalid, "the name of a %s cannot begin %q; here, write only %.80q", d.kind(), prefix, rest)
		}
	}
	return checkName(d.kind(), d.Name)
}

func checkName(of, name string) error {
	switch {
	case name == "":
		return failure.Of(ErrInvalid, "the %s has no name; give it one", of)
	case len(name) > maxName:
		return failure.Of(ErrInvalid, "the name of %s %.40q… is longer than %d bytes; shorten it", of, name, maxName)
	case !utf8.ValidString(name), strings.ContainsFunc(name, unicode.IsControl), name != strings.TrimSpace(name):
		return failure.Of(ErrInvalid, "the name of %s %q has a control character, invalid UTF-8 or a space at one end; remove it", of, name)
	}
	return nil
}
