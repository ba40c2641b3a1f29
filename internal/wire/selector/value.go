package selector

import "strings"

// kind is a value's type. The numeric ones are in the order of Java's promotion.
type kind uint8

const (
	null kind = iota
	boolean
	text
	untyped
	opaque // present, but of no type that JMS compares
	integer
	long
	float
	double
)

type value struct {
	kind  kind
	whole int64   // integer, long, and boolean as 0 or 1
	real  float64 // float, double
	text  string  // text, untyped
}

// The three truth values. Unknown is also NULL.
var (
	unknown = value{}
	no      = value{kind: boolean}
	yes     = value{kind: boolean, whole: 1}
)

func truth(b bool) value {
	if b {
		return yes
	}
	return no
}

func longValue(n int64) value  { return value{kind: long, whole: n} }
func textValue(s string) value { return value{kind: text, text: s} }

func (v value) isNumber() bool { return v.kind >= integer }

// asBoolean gives unknown for what is neither true nor false.
func (v value) asBoolean() value {
	switch {
	case v.kind == boolean:
		return v
	case v.kind == untyped && strings.EqualFold(v.text, "true"):
		return yes
	case v.kind == untyped && strings.EqualFold(v.text, "false"):
		return no
	}
	return unknown
}

// asNumber gives unknown for what is no number. against is the kind of the
// other operand.
func (v value) asNumber(against kind) value {
	switch {
	case v.isNumber():
		return v
	case v.kind == untyped:
		return numberIn(v.text, against)
	}
	return unknown
}

func (v value) isText() bool { return v.kind == text || v.kind == untyped }

// widen gives a number as the float or double that Java promotes it to.
func (v value) widen(to kind) float64 {
	switch {
	case v.kind >= float:
		return v.real
	case to == float:
		return float64(float32(v.whole))
	}
	return float64(v.whole)
}

func not(v value) value {
	if v = v.asBoolean(); v == unknown {
		return unknown
	}
	return truth(v == no)
}

// compare is unknown if either side is NULL, and false for unlike types,
// whatever the operator.
func compare(operator string, a, b value) value {
	if a.kind == null || b.kind == null {
		return unknown
	}
	if operator == "=" || operator == "<>" {
		switch {
		case a.isText() && b.isText():
			return truth((a.text == b.text) == (operator == "="))
		case a.kind == boolean || b.kind == boolean:
			a, b = a.asBoolean(), b.asBoolean()
			return truth(a.kind == b.kind && (a == b) == (operator == "="))
		}
	}
	a, b = a.asNumber(b.kind), b.asNumber(a.kind)
	if a.kind == null || b.kind == null {
		return no
	}
	if to := max(a.kind, b.kind); to >= float {
		return truth(holds(operator, a.widen(to), b.widen(to)))
	}
	return truth(holds(operator, a.whole, b.whole))
}

func holds[T int64 | float64](operator string, a, b T) bool {
	switch operator {
	case "=":
		return a == b
	case "<>":
		return a != b
	case "<":
		return a < b
	case "<=":
		return a <= b
	case ">":
		return a > b
	}
	return a >= b
}

// calculate is Java's arithmetic. Where Java would throw, it gives unknown.
func calculate(operator string, a, b value) value {
	a, b = a.asNumber(b.kind), b.asNumber(a.kind)
	to := max(a.kind, b.kind)
	switch {
	case a.kind == null || b.kind == null:
		return unknown
	case to == double:
		return value{kind: double, real: apply(operator, a.widen(to), b.widen(to))}
	case to == float:
		return value{kind: float, real: float64(apply(operator, float32(a.widen(to)), float32(b.widen(to))))}
	case operator == "/" && b.whole == 0:
		return unknown
	case to == long:
		return longValue(apply(operator, a.whole, b.whole))
	}
	return value{kind: integer, whole: int64(apply(operator, int32(a.whole), int32(b.whole)))}
}

func apply[T int32 | int64 | float32 | float64](operator string, a, b T) T {
	switch operator {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	}
	return a / b
}
