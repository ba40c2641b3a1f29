package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/base/textfile"
)

// piece is a stretch of a value: written out, or what a variable holds.
type piece struct {
	text     string
	variable bool
}

var reference = regexp.MustCompile(`^([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}`)

// expand replaces each ${NAME} and ${NAME:-default}, and "$${" with "${". It
// never looks into what a variable holds.
func expand(text string, lookUp func(string) (string, bool)) ([]piece, error) {
	var pieces []piece
	var unset []string
	for total := 0; ; {
		before, after, found := strings.Cut(text, "${")
		if !found {
			pieces = append(pieces, piece{text: text})
			break
		}
		if strings.HasSuffix(before, "$") {
			pieces, text = append(pieces, piece{text: before + "{"}), after
			continue
		}
		match := reference.FindStringSubmatch(after)
		if match == nil || strings.Contains(match[2], "${") {
			return nil, errors.New(`a "${" begins no variable; write ${NAME} or ${NAME:-default}, or $${ for the characters themselves`)
		}
		value, set := lookUp(match[1])
		fallback, hasFallback := strings.CutPrefix(match[2], ":-")
		if hasFallback && value == "" {
			value = fallback
		} else if name := "${" + match[1] + "}"; !set && len(unset) < 10 && !slices.Contains(unset, name) {
			unset = append(unset, name)
		}
		if total += len(value); total > textfile.MaxSize {
			return nil, fmt.Errorf("its variables hold more than %d MiB; shorten them", textfile.MaxSize>>20)
		}
		pieces, text = append(pieces, piece{text: before}, piece{value, true}), after[len(match[0]):]
	}
	switch len(unset) {
	case 0:
		return pieces, nil
	case 1:
		return nil, fmt.Errorf("%s is not set; set it, or give a default, as in ${NAME:-default}", unset[0])
	}
	return nil, fmt.Errorf("%s are not set; set them, or give defaults, as in ${NAME:-default}", strings.Join(unset, " and "))
}

func verbatim(pieces []piece) string {
	var b strings.Builder
	for _, p := range pieces {
		b.WriteString(p.text)
	}
	return b.String()
}

// asURL escapes a variable that stands in the login or for a parameter's value,
// so that it may hold any character. Elsewhere a variable is a part of the URL,
// or all of it.
func asURL(pieces []piece) string {
	// The outline has one byte for each variable, so its punctuation is the file's.
	var b strings.Builder
	for _, p := range pieces {
		if p.variable {
			b.WriteByte('x')
		} else {
			b.WriteString(p.text)
		}
	}
	outline := b.String()
	address, _, _ := strings.Cut(outline, "?")
	scheme, rest, _ := strings.Cut(address, "://")
	login := rest[:max(strings.LastIndex(rest, "@"), 0)]
	loginStart := len(scheme) + len("://")

	b.Reset()
	at, inValue, needsColon := 0, false, !strings.Contains(login, ":")
	for _, p := range pieces {
		if !p.variable {
			if i := strings.LastIndexAny(p.text, "=&"); i >= 0 && at+i > len(address) {
				inValue = p.text[i] == '='
			}
			b.WriteString(p.text)
			at += len(p.text)
			continue
		}
		switch inLogin := at >= loginStart && at < loginStart+len(login); {
		case inLogin && needsColon: // it may hold user:password
			b.WriteString(strings.Replace(escape(p.text), "%3A", ":", 1))
		case inLogin, inValue:
			b.WriteString(escape(p.text))
		default:
			b.WriteString(p.text)
		}
		at++
	}
	return b.String()
}

func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
