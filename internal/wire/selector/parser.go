package selector

import (
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters/message"
)

// shape is what is known of an expression's type before there is a message. It
// is in the words that errors use.
type shape string

const (
	aCondition shape = "a condition"
	aNumber    shape = "a number"
	aString    shape = "a string"
	aName      shape = "a name" // of any type
)

type expression struct {
	shape    shape
	offset   int
	evaluate evaluator
}

// parser descends from the loosest operator, OR, to the tightest, a sign.
type parser struct {
	lexer
	depth     int
	readsBody bool
}

func (p *parser) selector() evaluator {
	if p.advance(); p.token.kind == endToken {
		return constant(yes)
	}
	whole := p.or()
	switch {
	case p.at(")"):
		p.fail(p.token.offset, `this ")" closes nothing; remove it, or add its "("`)
	case p.token.kind != endToken:
		p.expected("AND, OR or the end", "join conditions with AND or OR, and put a string in single quotes")
	}
	return p.need(whole, aCondition, "a selector")
}

func (p *parser) at(symbols ...string) bool {
	return p.token.kind == symbolToken && slices.Contains(symbols, p.token.text)
}

func (p *parser) accept(symbol string) bool {
	found := p.at(symbol)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expected(what, fix string) {
	p.fail(p.token.offset, "expected %s but found %s; %s", what, p.token, fix)
}

// need refuses an operand that can never have the type that its user wants.
func (p *parser) need(e expression, want shape, user string) evaluator {
	if e.shape != want && e.shape != aName {
		fix := "compare it with something, as in size > 3"
		if want == aNumber {
			fix = "strings and booleans can only be compared with = and <>"
		}
		p.fail(e.offset, "%s needs %s, not %s; %s", user, want, e.shape, fix)
	}
	return e.evaluate
}

func (p *parser) nested(parse func() expression) expression {
	if p.depth++; p.depth > maxNesting {
		p.fail(p.token.offset, "the selector nests more than %d deep; remove needless parentheses", maxNesting)
	}
	e := parse()
	p.depth--
	return e
}

func (p *parser) or() expression  { return p.logic("OR", yes, p.and) }
func (p *parser) and() expression { return p.logic("AND", no, p.not) }

// logic reads a chain of one operator, which any decisive operand settles.
func (p *parser) logic(operator string, decisive value, operand func() expression) expression {
	first := operand()
	if !p.at(operator) {
		return first
	}
	operands := []evaluator{p.need(first, aCondition, operator)}
	for p.accept(operator) {
		operands = append(operands, p.need(operand(), aCondition, operator))
	}
	return expression{aCondition, first.offset, join(decisive, operands...)}
}

// join is OR if decisive is yes, and AND if it is no.
func join(decisive value, operands ...evaluator) evaluator {
	otherwise := not(decisive)
	return func(m *message.Message) value {
		result := otherwise
		for _, operand := range operands {
			switch operand(m).asBoolean() {
			case decisive:
				return decisive
			case unknown:
				result = unknown
			}
		}
		return result
	}
}

func (p *parser) not() expression {
	if !p.at("NOT") {
		return p.predicate()
	}
	offset := p.advance().offset
	operand := p.need(p.nested(p.not), aCondition, "NOT")
	return expression{aCondition, offset, func(m *message.Message) value { return not(operand(m)) }}
}

func (p *parser) sum() expression     { return p.arithmetic(p.product, "+", "-") }
func (p *parser) product() expression { return p.arithmetic(p.signed, "*", "/") }

func (p *parser) arithmetic(operand func() expression, operators ...string) expression {
	first := operand()
	if !p.at(operators...) {
		return first
	}
	type step struct {
		operator string
		operand  evaluator
	}
	start := p.need(first, aNumber, p.token.String())
	var steps []step
	for p.at(operators...) {
		operator := p.advance()
		steps = append(steps, step{operator.text, p.need(operand(), aNumber, operator.String())})
	}
	return expression{aNumber, first.offset, func(m *message.Message) value {
		result := start(m)
		for _, s := range steps {
			result = calculate(s.operator, result, s.operand(m))
		}
		return result
	}}
}

func (p *parser) signed() expression {
	if !p.at("+", "-") {
		return p.primary()
	}
	sign := p.advance()
	factor := integerValue(1)
	if sign.text == "-" {
		if p.token.kind == numberToken {
			return p.number("-", sign.offset)
		}
		factor = integerValue(-1)
	}
	operand := p.need(p.nested(p.signed), aNumber, sign.String())
	return expression{aNumber, sign.offset, func(m *message.Message) value { return calculate("*", factor, operand(m)) }}
}

func (p *parser) number(sign string, offset int) expression {
	v, err := parseNumber(sign, p.token.text)
	if err != nil {
		p.fail(offset, "%v", err)
	}
	p.advance()
	return expression{aNumber, offset, constant(v)}
}

func (p *parser) primary() expression {
	offset := p.token.offset
	switch {
	case p.token.kind == numberToken:
		return p.number("", offset)
	case p.token.kind == stringToken:
		return expression{aString, offset, constant(textValue(p.advance().text))}
	case p.token.kind == nameToken:
		name := p.advance()
		if p.at("(") {
			p.fail(offset, "%s is followed by \"(\", but selectors have no functions; compare the property itself", name)
		}
		if path, isPath := strings.CutPrefix(name.text, "json."); isPath {
			return expression{aName, offset, p.inBody(path, offset)}
		}
		return expression{aName, offset, lookUp(name.text)}
	case p.at("TRUE", "FALSE"):
		return expression{aCondition, offset, constant(truth(p.advance().text == "TRUE"))}
	case p.accept("("):
		inner := p.nested(p.or)
		if !p.accept(")") && p.err == nil {
			p.expected(`")"`, `close the "(" at `+place(p.text, offset))
		}
		return expression{inner.shape, offset, inner.evaluate}
	case p.at("NULL"):
		p.fail(offset, "nothing can be compared with NULL; write IS NULL or IS NOT NULL")
	case p.at(keywords...):
		p.expected("a name or a value", "add one, and note that a keyword cannot be a name")
	default:
		p.expected("a name or a value", "complete the condition, as in size >= 3")
	}
	return expression{aName, offset, constant(unknown)}
}

func constant(v value) evaluator {
	return func(*message.Message) value { return v }
}
