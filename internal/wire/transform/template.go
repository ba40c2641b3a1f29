package transform

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
)

const maxPlaceholders = 64

// template is text with placeholders.
type template []piece

// piece is text, or with a path a placeholder, whose default that is.
type piece struct {
	text       string
	path       *Path
	hasDefault bool
}

func parseTemplate(text string) (t template, err error) {
	var plain strings.Builder
	flush := func() {
		if plain.Len() > 0 {
			t = append(t, piece{text: plain.String()})
			plain.Reset()
		}
	}
	for placeholders := 0; text != ""; {
		switch {
		case strings.HasPrefix(text, "{{"), strings.HasPrefix(text, "}}"):
			plain.WriteByte(text[0])
			text = text[2:]
		case text[0] != '{':
			plain.WriteByte(text[0])
			text = text[1:]
		default:
			inside, rest, closed := strings.Cut(text[1:], "}")
			if placeholders++; !closed {
				return nil, errors.New(`a "{" is never closed; end the placeholder with "}", or write "{{" for a brace`)
			} else if placeholders > maxPlaceholders {
				return nil, fmt.Errorf("it has more than %d placeholders; use fewer", maxPlaceholders)
			}
			name, otherwise, hasDefault := strings.Cut(inside, "|")
			path, err := ParsePath(strings.TrimSpace(name))
			if err != nil {
				return nil, fmt.Errorf(`%w (for a brace, write "{{")`, err)
			}
			flush()
			t, text = append(t, piece{otherwise, &path, hasDefault}), rest
		}
	}
	flush()
	return t, nil
}

// fill gives a lone placeholder's value with its type. forbidden has the characters that a
// message may not bring into a name, or is empty if this is none.
func (t template) fill(d *draft, forbidden string) (value, error) {
	var text strings.Builder
	for _, p := range t {
		v, err := p.fill(d, forbidden)
		if err != nil || len(t) == 1 {
			return v, err
		}
		text.WriteString(v.text())
	}
	return value{Value: message.String(text.String())}, nil
}

func (p piece) fill(d *draft, forbidden string) (v value, err error) {
	if p.path != nil {
		if v, err = p.path.get(d); err != nil {
			return v, err
		}
	}
	switch {
	case v.Value == nil && p.path != nil && !p.hasDefault:
		return v, fmt.Errorf("the message has no %s; give a default, as in {%[1]s|none}", p.path)
	case v.Value == nil, forbidden != "" && v.text() == "" && p.hasDefault:
		return value{Value: message.String(p.text)}, nil
	case forbidden != "":
		return v, p.path.checkInName(v.text(), forbidden)
	}
	return v, nil
}

func (p Path) checkInName(text, forbidden string) error {
	at := strings.IndexFunc(text, func(r rune) bool {
		isOwn := r == '.' && p.hasSeparators
		return r == utf8.RuneError || unicode.IsSpace(r) || !unicode.IsGraphic(r) || strings.ContainsRune(forbidden, r) && !isOwn
	})
	if text == "" {
		return fmt.Errorf("%s is empty, so it cannot be part of a name", p)
	} else if at >= 0 {
		r, _ := utf8.DecodeRuneInString(text[at:])
		return fmt.Errorf("%s is %.80q, and its %q would change the meaning of a name", p, text, r)
	}
	return nil
}

// HasPlaceholders is false of text that means only itself.
func HasPlaceholders(text string) bool { return strings.Contains(text, "{") }
