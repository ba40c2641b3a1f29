package selector

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken    tokenKind = iota
	symbolToken           // an operator, or a keyword in upper case
	nameToken
	stringToken // its text is without quotes
	numberToken
)

type token struct {
	kind   tokenKind
	text   string
	offset int
}

func (t token) String() string {
	switch t.kind {
	case endToken:
		return "the end"
	case stringToken:
		return "a string"
	}
	return fmt.Sprintf("%.40q", t.text)
}

var (
	keywords = []string{"AND", "OR", "NOT", "BETWEEN", "IN", "LIKE", "ESCAPE", "IS", "NULL", "TRUE", "FALSE"}
	symbols  = []string{"<>", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "(", ")", ","}

	// foreign is what people bring from other languages.
	foreign = []struct{ text, fix string }{
		{"==", "write ="},
		{"!=", "write <>"},
		{"&&", "write AND"},
		{"||", "write OR"},
		{"!", "write NOT"},
		{"/*", "remove the comment"},
		{`"`, "put a string in single quotes"},
		{"‘", "put a string in straight single quotes"},
		{"’", "put a string in straight single quotes"},
		{"“", "put a string in straight single quotes"},
		{"%", "it has a meaning only in the quoted pattern of LIKE"},
		{".", `a name has only letters, digits, "_" and "$"`},
		{"\u00a0", "write a plain space"},
	}
)

// lexer holds one token at a time. After the first error it holds the end for
// good, so that the parser unwinds with no check at each step.
type lexer struct {
	text  string
	next  int // the offset after token
	token token
	err   error
}

func (l *lexer) fail(offset int, format string, args ...any) {
	if l.err == nil {
		l.err = fmt.Errorf("%s: %s", place(l.text, offset), fmt.Sprintf(format, args...))
	}
	l.next = len(l.text)
	l.token = token{offset: l.next}
}

// advance moves on, and gives the token that it leaves.
func (l *lexer) advance() token {
	left := l.token
	rest := strings.TrimLeft(l.text[l.next:], " \t\f\r\n")
	l.next = len(l.text) - len(rest)
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		l.take(endToken, "", 0)
	case first == '\'':
		l.scanString(rest)
	case beginsName(first):
		word := leadingWord(rest)
		for isPath := word == "json"; isPath && strings.HasPrefix(rest[len(word):], "."); {
			word = rest[:len(word)+1+len(leadingWord(rest[len(word)+1:]))]
		}
		if keyword, ok := asKeyword(word); ok {
			l.take(symbolToken, keyword, len(word))
		} else {
			l.take(nameToken, word, len(word))
		}
	default:
		if number := numberPattern.FindString(rest); number != "" {
			l.scanNumber(number, rest[len(number):])
		} else {
			l.scanSymbol(rest, first)
		}
	}
	return left
}

func (l *lexer) take(kind tokenKind, text string, length int) {
	l.token = token{kind, text, l.next}
	l.next += length
}

func (l *lexer) scanString(rest string) {
	for end := 1; end < len(rest); end++ {
		switch {
		case strings.HasPrefix(rest[end:], "''"):
			end++
		case rest[end] != '\'':
		case !utf8.ValidString(rest[:end]):
			l.fail(l.next, "the string is not UTF-8; save the selector as UTF-8")
			return
		default:
			l.take(stringToken, strings.ReplaceAll(rest[1:end], "''", "'"), end+1)
			return
		}
	}
	l.fail(l.next, "the string is never closed; end it with ', and write a quote inside it as ''")
}

func (l *lexer) scanNumber(number, after string) {
	tail := leadingWord(after)
	if _, isKeyword := asKeyword(tail); tail != "" && !isKeyword {
		l.fail(l.next, "%.40q is neither a number nor a name; if it is a string, put it in single quotes", number+tail)
		return
	}
	l.take(numberToken, number, len(number))
}

func (l *lexer) scanSymbol(rest string, first rune) {
	for _, f := range foreign {
		if strings.HasPrefix(rest, f.text) {
			l.fail(l.next, "%q is not part of the selector language; %s", f.text, f.fix)
			return
		}
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(rest, symbol) {
			l.take(symbolToken, symbol, len(symbol))
			return
		}
	}
	l.fail(l.next, "%q is not part of the selector language; remove it, or put it in a string", string(first))
}

// asKeyword ignores the case of ASCII letters only: the lengths differ for
// such as "ſ", which Unicode folds to "s".
func asKeyword(word string) (string, bool) {
	i := slices.IndexFunc(keywords, func(k string) bool { return len(k) == len(word) && strings.EqualFold(k, word) })
	if i < 0 {
		return "", false
	}
	return keywords[i], true
}

// beginsName is Java's Character.isJavaIdentifierStart.
func beginsName(r rune) bool {
	return unicode.In(r, unicode.L, unicode.Nl, unicode.Sc, unicode.Pc)
}

// leadingWord is the start of s that a Java identifier may contain.
func leadingWord(s string) string {
	for i, r := range s {
		if !beginsName(r) && !unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Cf) {
			return s[:i]
		}
	}
	return s
}
