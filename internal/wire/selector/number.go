package selector

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// numberPattern finds Java's numeric literals.
var numberPattern = func() *regexp.Regexp {
	const (
		digits    = `[0-9](?:_*[0-9])*`
		hexDigits = `[0-9a-fA-F](?:_*[0-9a-fA-F])*`
		power     = `[+-]?` + digits
	)
	pattern := regexp.MustCompile(`^(?:` +
		`(?:` + digits + `|0[xX]` + hexDigits + `|0[bB][01](?:_*[01])*)[lL]?` +
		`|(?:` + digits + `(?:\.(?:` + digits + `)?)?|\.` + digits + `)(?:[eE]` + power + `)?[fFdD]?` +
		`|0[xX](?:` + hexDigits + `\.?|(?:` + hexDigits + `)?\.` + hexDigits + `)[pP]` + power + `[fFdD]?)`)
	pattern.Longest()
	return pattern
}()

// parseNumber reads what numberPattern found. It takes the sign, "-" or none,
// because the least long has no positive twin.
func parseNumber(sign, literal string) (value, error) {
	text := strings.ToLower(strings.ReplaceAll(literal, "_", ""))
	signsOfFloat, exponent := ".efd", "e"
	if strings.HasPrefix(text, "0x") {
		signsOfFloat, exponent = "p", "p"
	}
	if !strings.ContainsAny(text, signsOfFloat) {
		return parseExact(sign, strings.TrimSuffix(text, "l"))
	}
	v, bits, name := value{kind: double}, 64, "double"
	if strings.HasSuffix(text, "f") {
		v, bits, name = value{kind: float}, 32, "float"
	}
	var err error
	v.real, err = strconv.ParseFloat(sign+strings.TrimRight(text, "fd"), bits)
	mantissa, _, _ := strings.Cut(strings.TrimRight(text, "fd"), exponent)
	if underflow := v.real == 0 && strings.Trim(mantissa, "0x.") != ""; err != nil || underflow {
		return value{}, fmt.Errorf("%.40s is outside the range of a %s; correct its exponent", literal, name)
	}
	return v, nil
}

func parseExact(sign, text string) (value, error) {
	if text[0] != '0' {
		n, err := strconv.ParseInt(sign+text, 10, 64)
		if err != nil {
			return value{}, fmt.Errorf("%.40s is outside the range of a long; add .0 to make it a double", sign+text)
		}
		return longValue(n), nil
	}
	if !strings.HasPrefix(text, "0x") && strings.ContainsAny(text, "89") {
		return value{}, fmt.Errorf("%.40s begins with 0, so it is octal and cannot hold 8 or 9; drop the 0", text)
	}
	// Hex, octal and binary literals give all 64 bits, the sign among them.
	bits, err := strconv.ParseUint(text, 0, 64)
	if err != nil {
		return value{}, fmt.Errorf("%.40s has more than the 64 bits of a long; shorten it", text)
	}
	if sign == "-" {
		bits = -bits
	}
	return longValue(int64(bits)), nil
}

// numberIn reads a header as a decimal number, which is how senders write
// them: "017" is 17. It gives unknown for anything else.
func numberIn(text string, against kind) value {
	if strings.Trim(text, "0123456789+-.eE") != "" {
		return unknown
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return longValue(n)
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return unknown
	}
	// Widened to a double, the float 0.1 would differ from the header "0.1".
	if against == float {
		return value{kind: float, real: float64(float32(f))}
	}
	return value{kind: double, real: f}
}
