package selector

import (
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/fuzzing"
)

func FuzzSelector(f *testing.F) {
	f.Add("a BETWEEN 0x1F AND 2.5e3 OR NOT (b IS NULL)", "40")
	f.Add("a LIKE 'p_a!%%' ESCAPE '!' AND JMSType IN ('x', 'it''s')", "pea%rs")
	f.Add("-b * 2 / (JMSPriority - 4) <> 7L", "")
	f.Fuzz(func(t *testing.T, text, value string) {
		var s *Selector
		var err error
		if fuzzing.Within(t, 1000*len(text), func() { s, err = Parse(text) }); err != nil {
			return
		}
		m := &message.Message{Type: value, Properties: message.Map{{Name: "a", Value: message.Untyped(value)}, {Name: "b", Value: message.Int32(3)}}}
		matches := s.Matches(m)
		if strings.TrimSpace(text) == "" || len(text) > maxNesting/2 {
			return // it cannot go inside more parentheses
		}
		twice, err := Parse("NOT (NOT (" + text + "))")
		if err != nil || twice.Matches(m) != matches {
			t.Fatalf("it gives %v, but not when negated twice: %v", matches, err)
		}
	})
}
