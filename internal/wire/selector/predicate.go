package selector

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
)

var comparisons = []string{"=", "<>", "<", "<=", ">", ">="}

// predicate reads an operand and the test of it that follows, if one does.
func (p *parser) predicate() expression {
	subject := p.sum()
	var test evaluator
	switch negated := p.accept("NOT"); {
	case p.accept("BETWEEN"):
		test = p.between(subject, negated)
	case p.at("IN"):
		test = textTest(p.name(subject), p.list(), negated)
	case p.at("LIKE"):
		test = textTest(p.name(subject), p.pattern(), negated)
	case negated:
		p.expected("BETWEEN, IN or LIKE after NOT", "to negate anything else, put NOT before the whole condition")
		return subject
	case p.at("IS"):
		test = p.isNull(p.name(subject))
	case p.at(comparisons...):
		operator, other := p.advance(), p.sum()
		if operator.text != "=" && operator.text != "<>" {
			p.need(subject, aNumber, operator.String())
			p.need(other, aNumber, operator.String())
		}
		test = comparison(operator.text, subject.evaluate, other.evaluate)
	default:
		return subject
	}
	if p.at(comparisons...) {
		p.fail(p.token.offset, "comparisons cannot be chained; join them with AND, or use BETWEEN")
	}
	return expression{aCondition, subject.offset, test}
}

func comparison(operator string, a, b evaluator) evaluator {
	return func(m *message.Message) value { return compare(operator, a(m), b(m)) }
}

// between follows the two expansions that JMS gives. They are not each other's
// negation: for a string or NaN, both are false.
func (p *parser) between(subject expression, negated bool) evaluator {
	x := p.need(subject, aNumber, "BETWEEN")
	low := p.need(p.sum(), aNumber, "BETWEEN")
	if !p.accept("AND") {
		p.expected("AND", "write it like size BETWEEN 1 AND 9")
	}
	high := p.need(p.sum(), aNumber, "BETWEEN")
	if negated {
		return join(yes, comparison("<", x, low), comparison(">", x, high))
	}
	return join(no, comparison(">=", x, low), comparison("<=", x, high))
}

// name passes over the keyword at hand, which only a name may precede.
func (p *parser) name(subject expression) evaluator {
	if keyword := p.advance(); subject.shape != aName {
		p.fail(subject.offset, "%s tests a name, not %s; put a property's name before it, without quotes", keyword.text, subject.shape)
	}
	return subject.evaluate
}

func (p *parser) isNull(subject evaluator) evaluator {
	negated := p.accept("NOT")
	if !p.accept("NULL") {
		p.expected("NULL", "write IS NULL or IS NOT NULL, and compare values with =")
	}
	return func(m *message.Message) value { return truth((subject(m).kind == null) != negated) }
}

func textTest(subject evaluator, matches func(string) bool, negated bool) evaluator {
	return func(m *message.Message) value {
		v := subject(m)
		if v.kind == null {
			return unknown
		}
		return truth((v.isText() && matches(v.text)) != negated)
	}
}

func (p *parser) stringLiteral(fix string) token {
	if p.token.kind != stringToken {
		p.expected("a string", fix)
	}
	return p.advance()
}

func (p *parser) list() func(string) bool {
	const example = "write it like region IN ('eu', 'us')"
	if !p.accept("(") {
		p.expected(`"("`, example)
	}
	members := map[string]bool{}
	for more := true; more; more = p.accept(",") {
		members[p.stringLiteral(example+", and compare numbers with = or BETWEEN").text] = true
	}
	if !p.accept(")") {
		p.expected(`"," or ")"`, example)
	}
	return func(s string) bool { return members[s] }
}

// pattern turns a LIKE pattern into a regular expression, which Go matches in
// time linear in the value.
func (p *parser) pattern() func(string) bool {
	pattern := p.stringLiteral("write it like name LIKE 'Nor%'")
	if utf8.RuneCountInString(pattern.text) > maxPattern {
		p.fail(pattern.offset, "the pattern is longer than %d characters; shorten it", maxPattern)
		return nil
	}
	escape := rune(-1)
	if p.accept("ESCAPE") {
		given := p.stringLiteral("write it like ESCAPE '!'")
		if utf8.RuneCountInString(given.text) != 1 {
			p.fail(given.offset, "ESCAPE takes exactly one character; write it like ESCAPE '!'")
		}
		escape, _ = utf8.DecodeRuneInString(given.text)
	}
	var translated strings.Builder
	escaped := false
	for _, r := range pattern.text {
		if escaped && r != '%' && r != '_' && r != escape {
			break
		}
		switch {
		case !escaped && r == escape:
			escaped = true
		case !escaped && r == '%':
			translated.WriteString(".*")
		case !escaped && r == '_':
			translated.WriteString(".")
		default:
			translated.WriteString(regexp.QuoteMeta(string(r)))
			escaped = false
		}
	}
	if escaped {
		p.fail(pattern.offset, `the escape %q must come before "%%", "_" or itself; write it twice to match it`, string(escape))
	}
	return regexp.MustCompile(`(?s)^` + translated.String() + `$`).MatchString
}
