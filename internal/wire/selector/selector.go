// Package selector implements the message selectors of JMS 2.0, section 3.8, and adds paths into a JSON body.
package selector

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/jsonbody"
)

// Past a limit, Parse refuses.
const (
	// maxLength leaves room for generated lists of tens of thousands of values.
	maxLength = 1 << 20
	// maxNesting keeps parentheses, NOT and signs from exhausting the stack. A
	// flat chain of operators does not nest.
	maxNesting = 1000
	// maxPattern bounds the work that LIKE does for each character of a value.
	maxPattern = 4096
)

// Selector is a parsed selector. It is safe for concurrent use.
type Selector struct {
	condition evaluator
	readsBody bool
}

// evaluator gives the value of an expression for one message.
type evaluator func(*message.Message) value

// Parse reads a selector. Blank text matches every message. An error gives the
// column, the cause and the fix.
func Parse(text string) (*Selector, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("the selector is longer than %d MiB; shorten it", maxLength>>20)
	}
	p := parser{lexer: lexer{text: text}}
	condition := p.selector()
	if p.err != nil {
		return nil, p.err
	}
	return &Selector{condition, p.readsBody}, nil
}

// Matches says whether the selector is true for m. Unknown is no match.
func (s *Selector) Matches(m *message.Message) bool {
	if s.readsBody && jsonbody.Check(m.Body) != nil {
		bodiless := *m
		bodiless.Body, m = nil, &bodiless
	}
	return s.condition(m).asBoolean() == yes
}

// ReadsBody is true of a selector with a path into a JSON body.
func (s *Selector) ReadsBody() bool { return s.readsBody }

// place names a byte offset as people count: in characters, from 1.
func place(text string, offset int) string {
	before := text[:offset]
	column := 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	if line := 1 + strings.Count(before, "\n"); line > 1 {
		return fmt.Sprintf("line %d, column %d", line, column)
	}
	return fmt.Sprintf("column %d", column)
}
