package selector

import (
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters/message"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may choose another
	m.Run()
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

func TestAnyTextParsesOrNamesAColumn(t *testing.T) {
	words := rapid.OneOf(rapid.SampledFrom(keywords), rapid.SampledFrom(symbols), rapid.String(),
		rapid.SampledFrom([]string{"a", "'", "'%!_'", "'!'", " ", "\n", "\xff"}), rapid.StringMatching(`[0-9.][0-9a-fxlp_.+-]{0,6}`))
	located := regexp.MustCompile(`^(line \d+, )?column \d+: [^\n]+; [^\n]+$`)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(words).Draw(t, "words"), rapid.SampledFrom([]string{"", " "}).Draw(t, "gap"))
		if s, err := Parse(text); err == nil {
			s.Matches(properties{"a": message.Untyped("1")}.message())
		} else if !located.MatchString(err.Error()) {
			t.Fatalf("%q: %v", text, err)
		}
	})
}

// drawCondition gives a condition and its rank, with false 0, unknown 1 and
// true 2: AND is then the least, and OR the greatest. It writes only the
// parentheses that precedence needs.
func drawCondition(t *rapid.T, depth, binding int) (string, int) {
	operator := rapid.IntRange(0, 3).Draw(t, "operator")
	if depth == 0 || operator == 3 {
		rank := rapid.IntRange(0, 2).Draw(t, "rank")
		return []string{"a > 1", "gone = 1", "a BETWEEN 1 AND 2"}[rank], rank
	}
	text, rank := drawCondition(t, depth-1, operator)
	other, otherRank := drawCondition(t, depth-1, operator)
	text = []string{text + " or " + other, text + " AND " + other, "Not " + text}[operator]
	if operator < binding {
		text = "(" + text + ")"
	}
	return text, []int{max(rank, otherRank), min(rank, otherRank), 2 - rank}[operator]
}

func TestLogicHasThreeValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, rank := drawCondition(t, 5, 0)
		expect(t, properties{"a": message.Int8(1)}.message(), []value{no, unknown, yes}[rank], text)
	})
}

// like is the definition of LIKE with the escape "!".
func like(pattern []string, s []rune) bool {
	switch {
	case len(pattern) == 0:
		return len(s) == 0
	case pattern[0] == "%":
		return like(pattern[1:], s) || (len(s) > 0 && like(pattern, s[1:]))
	}
	return len(s) > 0 && (pattern[0] == "_" || strings.TrimPrefix(pattern[0], "!") == string(s[0])) && like(pattern[1:], s[1:])
}

func TestLikeFollowsItsDefinition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.SliceOfN(rapid.SampledFrom([]string{"%", "_", "a", ".", "🚢", "'", "\n", "!%", "!_", "!!"}), 0, 5).Draw(t, "pattern")
		s := rapid.SliceOfN(rapid.SampledFrom([]rune("a.🚢'\n%_!")), 0, 5).Draw(t, "value")
		expect(t, properties{"s": message.String(s)}.message(), truth(like(pattern, s)), "s LIKE "+quote(strings.Join(pattern, ""))+" ESCAPE '!'")
	})
}

func TestEveryValueEqualsItsLiteralsTypedOrNot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, f, s := rapid.Int64().Draw(t, "n"), rapid.Float64().Draw(t, "f"), rapid.String().Draw(t, "s")
		typed := properties{"n": message.Int64(n), "f": message.Float64(f), "s": message.String(s)}
		headers := properties{}
		for name, v := range typed {
			headers[name] = message.Untyped(message.Text(v))
		}
		for _, p := range []properties{typed, headers} {
			expect(t, p.message(), yes,
				fmt.Sprintf("n = %d AND n = %#[1]xL AND n = %#[1]o AND n = %#[1]b AND n = %#x", n, uint64(n)),
				fmt.Sprintf("f = %gd AND f = %[1]x", f), "s = "+quote(s), "s IN ("+quote(s)+")")
		}
	})
}
