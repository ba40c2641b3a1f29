package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/base/textfile"
	"github.com/ferry/ferry/internal/base/units"
	"github.com/ferry/ferry/qos"
)

// scalar gives a single value, with its variables put in by join.
func (l *loader) scalar(n *node, about string, join func([]piece) string) (string, bool) {
	switch n.kind {
	case emptyNode:
		l.report(n, `has no value; write %s, in quotes if it begins with "#", or remove the key`, about)
	case listNode, mapNode:
		l.report(n, "expected %s but found %s; check the indentation, and put quotes round a value that begins with a bracket", about, n.kind)
	default:
		if n.supplied && n.hasVariable() {
			l.report(n, `only the config file can use variables; write the value itself, name a provider that has it, or write $${ for those characters`)
			return "", false
		}
		pieces, err := expand(n.text, os.LookupEnv)
		if err == nil {
			return join(pieces), true
		}
		l.report(n, "%v", err)
	}
	return "", false
}

func (n *node) hasVariable() bool {
	return strings.Contains(strings.ReplaceAll(n.text, "$${", ""), "${")
}

// parsed reads a single value. An error of parse goes on from the value, which
// it must not quote: "needs a unit".
func parsed[V any](about string, parse func(string) (V, error)) reader[V] {
	return unlessBlank(reader[V]{form{about: about}, func(l *loader, n *node, into *V) {
		s, ok := l.scalar(n, about, verbatim)
		if !ok {
			return
		}
		v, err := parse(strings.TrimSpace(s))
		if err != nil {
			l.report(n, "%s %v", n.shown(), err)
			return
		}
		*into = v
	}})
}

// converted reads text exactly as written, and passes it through convert.
func converted[V any](about string, convert func(l *loader, n *node, s string) V) reader[V] {
	return reader[V]{form{about: about}, func(l *loader, n *node, into *V) {
		if s, ok := l.scalar(n, about, verbatim); ok {
			*into = convert(l, n, s)
		}
	}}
}

var text = unlessBlank(converted("text", func(_ *loader, _ *node, s string) string { return s }))

// choice reads one of names, as the value at the same index.
func choice[V any](names []string, values ...V) reader[V] {
	return parsed("one of "+strings.Join(names, ", "), func(s string) (none V, _ error) {
		if i := slices.IndexFunc(names, func(name string) bool { return spelling.Fold(name) == spelling.Fold(s) }); i >= 0 {
			return values[i], nil
		}
		return none, errors.New("is not a choice here; " + spelling.Suggest(s, names))
	})
}

// oneOf is a choice of values that are their own names.
func oneOf[V ~string](values ...V) reader[V] {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = string(v)
	}
	return choice(names, values...)
}

var boolean = parsed("true or false", func(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("is neither true nor false; write one of them")
})

var level = parsed("a level, such as exactly-once", func(s string) (qos.Level, error) {
	var l qos.Level
	if l.UnmarshalText([]byte(s)) != nil {
		return l, errors.New("is not a level; use exactly-once, duplicate-okay or at-most-once")
	}
	return l, nil
})

// The instance's name becomes part of the names of queues and consumers.
var instanceNamePattern = regexp.MustCompile(`^[A-Za-z0-9_.-]{0,64}$`)

var instanceName = parsed("a name", func(s string) (string, error) { return s, CheckName(s) })

// CheckName says why a name cannot be an instance's. Empty is the default one.
func CheckName(name string) error {
	if !instanceNamePattern.MatchString(name) {
		return errors.New(`cannot name an instance; use up to 64 ASCII letters, digits, ".", "-" and "_"`)
	}
	return nil
}

var localPath = converted("a path", func(l *loader, n *node, s string) string {
	if s == "" {
		l.report(n, "the path is empty; write one, or remove the key")
	} else if strings.HasPrefix(s, "~/") {
		l.report(n, `"~" is not expanded here; write ${HOME}`)
	}
	return beside(n.file, s)
})

// existingFile is the path of a file that is read again at each connect. It is
// read now too, so that a wrong path shows before a broker is tried.
var existingFile = converted("a file's path", func(l *loader, n *node, s string) string {
	if n.supplied {
		l.report(n, "only the config file can name files; put this connection under providers there, and name the provider here")
	}
	if s == "" || n.supplied {
		return ""
	}
	path := beside(n.file, s)
	if _, err := textfile.Read(path); err != nil {
		l.report(n, "%s", cannotRead(n, err))
	}
	return path
})

var secretText = converted("the secret", func(l *loader, _ *node, s string) adapters.Secret {
	l.keepSecret(s)
	return adapters.SecretText(s)
})

var secretFile = reader[adapters.Secret]{existingFile.form, func(l *loader, n *node, into *adapters.Secret) {
	var path string
	if existingFile.read(l, n, &path); path == "" || n.failed {
		return
	}
	*into = adapters.SecretFile(path)
	if _, err := into.Reveal(); err != nil {
		l.report(n, "%v", err)
	}
}}

func (l *loader) keepSecret(s string) {
	if s != "" {
		l.secrets[s] = true
	}
}

// optional reads a value whose absence differs from its zero.
func optional[V any](value reader[V]) reader[*V] {
	return unlessBlank(reader[*V]{value.form, func(l *loader, n *node, into **V) {
		*into = new(V)
		value.read(l, n, *into)
	}})
}

// words reads a list as one text, with spaces between its items.
var words = reader[string]{listOf(text).form, func(l *loader, n *node, into *string) {
	var items []string
	listOf(text).read(l, n, &items)
	*into = strings.Join(items, " ")
}}

// listOf takes a single value for a list of one.
func listOf[V any](item reader[V]) reader[[]V] {
	return reader[[]V]{form{about: "a list"}, func(l *loader, n *node, into *[]V) {
		*into = nil
		for _, entry := range n.items() {
			var v V
			item.read(l, entry, &v)
			*into = append(*into, v)
		}
	}}
}

func count[V int | int64](least V) reader[V] {
	return parsed("a whole number", func(s string) (V, error) {
		n, err := strconv.ParseInt(strings.ReplaceAll(s, "_", ""), 10, 64)
		switch {
		case errors.Is(err, strconv.ErrRange) && n > 0, int64(V(n)) != n:
			return 0, units.ErrTooLarge
		case err != nil:
			return 0, errors.New("is not a whole number; write digits only, such as 1000")
		case V(n) < least:
			return 0, fmt.Errorf("is too small; write %d or more", least)
		}
		return V(n), nil
	})
}

func size[V int | int64](least V) reader[V] {
	return parsed("a size, such as 4MiB", func(s string) (V, error) {
		n, err := units.ParseSize(s)
		switch {
		case err != nil:
			return 0, err
		case int64(V(n)) != n:
			return 0, units.ErrTooLarge
		case V(n) < least:
			return 0, fmt.Errorf("is too small; write %s or more", humanize.IBytes(uint64(least)))
		}
		return V(n), nil
	})
}

func duration(least time.Duration) reader[time.Duration] {
	return parsed("a duration, such as 30s", func(s string) (time.Duration, error) {
		d, err := units.ParseDuration(s)
		if err == nil && d < least {
			err = fmt.Errorf("is too short; write %v or more", least)
		}
		return d, err
	})
}

// unlessBlank leaves a field as it is if its key has no value. The readers of secrets, files, folders and
// addresses of brokers do not use it, since a template's gap would then drop a protection or move the data.
func unlessBlank[V any](value reader[V]) reader[V] {
	return reader[V]{value.form, func(l *loader, n *node, into *V) {
		if !n.blank {
			value.read(l, n, into)
		}
	}}
}
