package selector

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
)

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// expect wants yes, no or unknown, which NOT tells apart.
func expect(t failer, m *message.Message, want value, selectors ...string) {
	t.Helper()
	for _, text := range selectors {
		s, err := Parse(text)
		negated, _ := Parse("NOT (" + text + ")")
		if err != nil {
			t.Fatalf("%.200s: %v", text, err)
		}
		if s.Matches(m) != (want == yes) || negated.Matches(m) != (want == no) {
			t.Fatalf("%.200s gives %v, and its negation %v, on %.200v", text, s.Matches(m), negated.Matches(m), m.Properties)
		}
	}
}

type properties map[string]message.Value

func (p properties) message() *message.Message {
	var m message.Message
	for name, v := range p {
		m.Properties = append(m.Properties, message.Property{Name: name, Value: v})
	}
	return &m
}

func TestLiteralsAreJavas(t *testing.T) {
	expect(t, &message.Message{}, yes,
		"0b101 = 5", "1_000 = 1000", "0_7 = 7", "0 = 00", "0L = 0", "017l = 15", "0xFFFFFFFF = 4294967295",
		"0xFFFFFFFFFFFFFFFFL = -1", "0x8000000000000000 = - 9223372036854775808", "0x1F = 31", "0x1D = 29",
		"0x1.8p1 = 3", "0x.8P-1f = .25", "0x1fp0d = 31", "09f = 9", "08.5 = 8.5", "7d / 2 = 3.5", "1.e1 = 10", "0e9 = 0", "0f = 0",
		"0.1f <> 0.1", "0.5f = 0.5", "4.9e-324 > 0", "1--1=2", "1=1AND 2=2", "(1 = 2) = FALSE",
	)
}

func TestArithmeticPromotesAsJavaDoes(t *testing.T) {
	m := properties{
		"b": message.Int8(127), "s": message.Int16(-3), "i": message.Int32(math.MaxInt32), "l": message.Int64(1<<24 + 1),
		"f": message.Float32(1 << 24), "ub": message.Uint8(255), "us": message.Uint16(65535), "ui": message.Uint32(math.MaxUint32),
		"price": message.Decimal{Digits: 1999, Scale: 2}, "zero": message.Float64(0),
	}.message()
	expect(t, m, yes,
		"b + b = 254", "b / s = -42", "i + i = -2", "i + 1 = 2147483648", "l = f", "l <> f + 0.0", "f + 1 = f", "f + 1.0 > f",
		"ub + us = 65790", "ui > i", "price = 19.99", "1 / -zero < 0", "-9223372036854775808 / -1 < 0", "zero / zero <> zero / zero",
	)
	expect(t, m, no, "zero / zero BETWEEN 1 AND 2", "zero / zero NOT BETWEEN 1 AND 2")
	expect(t, m, unknown, "b / 0 = 1", "b")
}

func TestUntypedHeadersTakeTheTypeTheyAreComparedWith(t *testing.T) {
	m := properties{
		"n": message.Untyped("017"), "m": message.Untyped("9"), "r": message.Untyped("0.1"), "on": message.Untyped("True"),
		"word": message.Untyped("inf"), "big": message.Untyped("9007199254740993"), "empty": message.Untyped(""),
		"typed": message.String("017"), "f": message.Float32(0.1),
	}.message()
	expect(t, m, yes,
		"n = 17", "17.0 = n", "n = '017'", "n = typed", "n > m", "n / 2 = 8", "-n = -17", "n BETWEEN m AND 20", "n LIKE '0%'", "n IN ('017')",
		"r = 0.1", "r = f", "r < 1", "on", "on = TRUE", "FALSE <> on", "big <> 9007199254740992", "empty = ''", "empty IS NOT NULL",
	)
	expect(t, m, no, "n = '17'", "typed = 17", "word > 1", "word <> 1", "word <> TRUE", "empty = 0", "n = TRUE", "word > n")
	expect(t, m, unknown, "word + 1 > 0", "word", "gone = n")
}

func TestTypesThatJMSLacksArePresentButEqualNothing(t *testing.T) {
	m := properties{"raw": message.Bytes("a"), "list": message.List{}, "nothing": nil}.message()
	expect(t, m, yes, "raw IS NOT NULL", "list IS NOT NULL", "nothing IS NULL", "raw NOT IN ('a')")
	expect(t, m, no, "raw = 'a'", "raw <> 'a'", "raw = raw", "raw LIKE '%'")
}

func TestHeaderFieldsComeFromTheMessage(t *testing.T) {
	expect(t, &message.Message{}, yes,
		"JMSPriority = 4", "JMSTimestamp = 0", "JMSExpiration = 0", "JMSXDeliveryCount = 1", "NOT JMSRedelivered", "JMSXGroupID IS NULL", "JMSMessageID IS NULL")
	full := &message.Message{UnitOfOrder: "g", DeliveryCount: 3, Priority: new(uint8(0)), Expires: time.UnixMilli(5), DeliverAt: time.UnixMilli(6)}
	expect(t, full, yes, "JMSXGroupID = 'g'", "JMSXDeliveryCount = 3", "JMSRedelivered", "JMSPriority = 0", "JMSExpiration = 5", "JMSDeliveryTime = 6")
	expect(t, properties{"JMSXGroupID": message.Untyped("h")}.message(), yes, "JMSXGroupID = 'h'")
}

func TestOnlyASCIISpellsAKeyword(t *testing.T) {
	expect(t, properties{"iſ": message.Int8(1), "€‿é": message.Int8(2)}.message(), yes, "iſ = 1", "€‿é = 2")
}

func TestErrorsGiveColumnCauseAndFix(t *testing.T) {
	for text, want := range map[string]string{
		"größe == 3":              `column 7: "==" is not part of the selector language; write =`,
		"a = 1\n  AND b != 2":     `line 2, column 9: "!=" is not part of the selector language; write <>`,
		"a = ‘x’":                 `column 5: "‘" is not part of the selector language; put a string in straight single quotes`,
		"a = NULL":                "column 5: nothing can be compared with NULL; write IS NULL",
		"a = 'x":                  "column 5: the string is never closed",
		"a = '\xff'":              "column 5: the string is not UTF-8",
		"a = 09":                  "column 5: 09 begins with 0, so it is octal",
		"a = 1e999":               "column 5: 1e999 is outside the range of a double",
		"a = 1e-50f":              "column 5: 1e-50f is outside the range of a float",
		"a = 0x10000000000000000": "column 5: 0x10000000000000000 has more than the 64 bits",
		"a = 1_":                  `column 5: "1_" is neither a number nor a name`,
		"a + 'x' = 1":             `column 5: "+" needs a number, not a string`,
		"-TRUE = 1":               `column 2: "-" needs a number, not a condition`,
		"NOT 'x'":                 "column 5: NOT needs a condition, not a string",
		"'a' LIKE 'a'":            "column 1: LIKE tests a name, not a string",
		"a + 1 IS NULL":           "column 1: IS tests a name, not a number",
		"a NOT = 1":               "column 7: expected BETWEEN, IN or LIKE after NOT",
		"a LIKE 'x!' ESCAPE '!'":  `column 8: the escape "!" must come before`,
		"a LIKE '!x' ESCAPE '!'":  `column 8: the escape "!" must come before`,
		"b AND (a = 1":            `column 13: expected ")" but found the end; close the "(" at column 7`,
	} {
		if _, err := Parse(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestLongFlatSelectorsWork(t *testing.T) {
	const n = 50_000
	var chain, list strings.Builder
	for i := range n {
		fmt.Fprintf(&chain, "(n = %d) OR ", i)
		fmt.Fprintf(&list, "'%d', ", i)
	}
	m := properties{"n": message.Untyped(fmt.Sprint(n - 1))}.message()
	expect(t, m, yes, chain.String()+"FALSE", "n IN ("+list.String()+"'')", strings.Repeat("1 + ", n)+"-1 = n")
}

func TestLimitsHoldToTheUnit(t *testing.T) {
	for limit, build := range map[int]func(int) string{
		maxNesting: func(n int) string { return strings.Repeat("(", n-2) + "NOT -a = 1" + strings.Repeat(")", n-2) },
		maxLength:  func(n int) string { return strings.Repeat("a", n) },
		maxPattern: func(n int) string {
			return "a LIKE '" + strings.Repeat("%é", n)[:n/2*3] + strings.Repeat("_", n%2) + "'"
		},
	} {
		if _, err := Parse(build(limit)); err != nil {
			t.Errorf("at %d: %v", limit, err)
		}
		if _, err := Parse(build(limit + 1)); err == nil {
			t.Errorf("%d is accepted", limit+1)
		}
	}
	for _, opener := range []string{"(", "NOT ", "-"} {
		if _, err := Parse(strings.Repeat(opener, maxLength/4)); err == nil || !strings.Contains(err.Error(), "nests") {
			t.Errorf("endless %q: %v", opener, err)
		}
	}
}

// A matcher that backtracks would never finish this.
func TestLikeDoesNotBacktrack(t *testing.T) {
	expect(t, properties{"s": message.String(strings.Repeat("a", 5000))}.message(), no, "s LIKE '"+strings.Repeat("%a", 100)+"%b'")
}

func TestPathsLeadIntoAJSONBody(t *testing.T) {
	const order = `{"total": 1200.5, "id": 9007199254740993, "vip": true, "note": null, "items": [{"sku": "a"}], "and": "7"}`
	for text, want := range map[string]bool{
		"json.total > 1000 AND json.vip": true, "json.id = 9007199254740993": true, "json.id = 9007199254740992": false,
		"json.items.0.sku IN ('a', 'b')": true, "json.note IS NULL AND json.absent IS NULL": true, "json.items IS NOT NULL": true,
		"json.and = '7'": true, "json.and = 7": false, "json.total-200 > 1000": true, "json IS NULL": true,
	} {
		s, err := Parse(text)
		if err != nil || s.Matches(&message.Message{Body: []byte(order)}) != want {
			t.Errorf("%s: want %t: %v", text, want, err)
		}
	}
	if s, _ := Parse("json.total > 1000"); s.Matches(&message.Message{Body: []byte(order[:20])}) || !s.ReadsBody() {
		t.Error("a body that is cut short matches")
	}
	if _, err := Parse("json.items. = 1"); err == nil || !strings.Contains(err.Error(), "empty part") {
		t.Errorf("got: %v", err)
	}
}
