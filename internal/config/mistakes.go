package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/base/units"
)

// maxMistakes is more than anyone reads; the rest are left out.
const maxMistakes = 1000

// Mistake is one thing that is wrong with a config. It never holds a secret.
type Mistake struct {
	File string
	// Line is zero if the file as a whole is meant.
	Line int
	// Path is the keys that lead to it, such as bridges.audit.max_idle.
	Path string
	// Text gives the cause and the fix.
	Text string
}

func (m Mistake) String() string {
	s := m.File
	if m.Line > 0 {
		s += ":" + strconv.Itoa(m.Line)
	}
	if m.Path != "" {
		s += ": " + m.Path
	}
	return strings.TrimPrefix(s+": "+m.Text, ": ")
}

// Mistakes are sorted by file and line.
type Mistakes []Mistake

// Error gives one line for each mistake.
func (all Mistakes) Error() string {
	lines := make([]string, len(all))
	for i, m := range all {
		lines[i] = m.String()
	}
	if len(all) == maxMistakes {
		lines = append(lines, "there may be more; correct these first")
	}
	return strings.Join(lines, "\n")
}

// report records the first mistake of a node.
func (l *loader) report(n *node, format string, args ...any) {
	if !n.failed {
		l.reportAt(n, n.path, format, args...)
	}
}

func (l *loader) reportAt(n *node, path, format string, args ...any) {
	n.failed = true
	l.add(Mistake{n.file, n.line, path, fmt.Sprintf(format, args...)})
}

func (l *loader) add(m Mistake) {
	if len(l.mistakes) < maxMistakes {
		l.mistakes[m] = true
	}
}

func (l *loader) sortedMistakes() Mistakes {
	return slices.SortedFunc(maps.Keys(l.mistakes), func(a, b Mistake) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Text, b.Text))
	})
}

// undefined reports a name that the file does not define.
func (l *loader) undefined(n *node, name, what string, known map[string]endpoint) {
	if l.incomplete || len(l.mistakes) == maxMistakes {
		n.failed = true
		return
	}
	fix := spelling.Suggest(name, slices.Sorted(maps.Keys(known)))
	if len(known) == 0 || len(fix) > 200 {
		fix = "define it under " + what + "s"
	}
	l.report(n, "%s is not the name of any %s; %s", n.shown(), what, fix)
}

// A slip of indentation or punctuation can make a secret part of any key or
// value. So a mistake quotes only what looks like a plain word, number, name or path,
// and never what a variable holds.
var (
	wordLike     = short{40, regexp.MustCompile(`^[\pL\pN_.+-]+$`)}
	numberLike   = regexp.MustCompile(`^[\d.,: \[\]]{1,40}[A-Za-z]{0,4}$`)
	variableLike = regexp.MustCompile(`^\$\{\w+\}$`)
	nameLike     = short{200, regexp.MustCompile(`^[^:@=\pC]+$`)}
	pathLike     = short{200, regexp.MustCompile(`^[\pL\pN_./\\*-]+\.[A-Za-z]{1,8}$|^\.{0,2}/[\pL\pN_./-]+$`)}
	loginLike    = regexp.MustCompile(`(?is):.*@|(password|token)[ :=]`)
	quoted       = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// short is a pattern with a limit on length. Inside the pattern, that would cost
// megabytes: a copy of Unicode's tables for each repeat.
type short struct {
	letters int
	pattern *regexp.Regexp
}

func (s short) MatchString(text string) bool {
	return utf8.RuneCountInString(text) <= s.letters && s.pattern.MatchString(text)
}

func (n *node) shown() string {
	switch {
	case variableLike.MatchString(n.text):
		return "the value of " + n.text
	case !wordLike.MatchString(n.text) && !numberLike.MatchString(n.text):
		return "the value"
	case units.PlainNumber.MatchString(n.text):
		return n.text
	}
	return strconv.Quote(n.text)
}

func (n *node) nameCanShow() bool {
	return !n.bare && nameLike.MatchString(n.name) && !loginLike.MatchString(n.name)
}

// withoutSecrets cleans a message from an adapter, which may quote the value of
// a parameter.
func (l *loader) withoutSecrets(text string) string {
	return quoted.ReplaceAllStringFunc(text, func(q string) string {
		if plain, _ := strconv.Unquote(q); l.secrets[plain] || loginLike.MatchString(plain) {
			return `"…"`
		}
		return q
	})
}
