package nats

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/ferry/ferry/adapters"
)

const (
	// maxSubject leaves room in a protocol line of 4 KiB. A longer line closes
	// the connection.
	maxSubject = 3072
	// maxName is the server's limit for streams and consumers.
	maxName = 255
	// idStart begins every Nats-Msg-Id that Ferry writes.
	idStart = "ferry."
)

// checkFilter says what is wrong with a subject that may have wildcards.
func checkFilter(subject string) error {
	var fault string
	switch {
	case subject == "":
		fault = "is empty"
	case len(subject) > maxSubject:
		fault = fmt.Sprintf("is longer than %d bytes", maxSubject)
	case strings.ContainsFunc(subject, func(r rune) bool { return r <= ' ' || r == unicode.MaxASCII }):
		fault = "has a space or a control character"
	case subject[0] == '.' || subject[len(subject)-1] == '.' || strings.Contains(subject, ".."):
		fault = "has an empty part"
	case strings.HasPrefix(subject, ">.") || strings.Contains(subject, ".>."):
		fault = `goes on after ">"`
	default:
		return nil
	}
	return fmt.Errorf("the subject %.200q %s; NATS needs words joined by dots, like orders.eu", subject, fault)
}

func hasWildcard(subject string) bool {
	for token := range strings.SplitSeq(subject, ".") {
		if token == "*" || token == ">" {
			return true
		}
	}
	return false
}

// covers says whether filter matches every subject that other does.
func covers(filter, other string) bool {
	return compare(filter, other, func(f, o string) (fits, final bool) {
		return f == ">" || f == o || f == "*" && o != ">", f == ">"
	})
}

// overlap says whether some subject matches both filters.
func overlap(a, b string) bool {
	return compare(a, b, func(a, b string) (fits, final bool) {
		final = a == ">" || b == ">"
		return final || a == b || a == "*" || b == "*", final
	})
}

func compare(a, b string, tokens func(a, b string) (fits, final bool)) bool {
	for {
		tokenA, restA, moreA := strings.Cut(a, ".")
		tokenB, restB, moreB := strings.Cut(b, ".")
		if fits, final := tokens(tokenA, tokenB); final || !fits {
			return fits
		}
		if !moreA || !moreB {
			return moreA == moreB
		}
		a, b = restA, restB
	}
}

// legalName makes name fit for a stream or a consumer.
func legalName(name string) string {
	return shorten(strings.Map(func(r rune) rune {
		if strings.ContainsRune(`.*>/\ `, r) || !unicode.IsPrint(r) {
			return '_'
		}
		return r
	}, name), maxName)
}

func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	hash := shortHash(name)
	return strings.ToValidUTF8(name[:limit-len(hash)], "") + hash
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

// idPrefix begins the Nats-Msg-Id of each of a link's messages. The mark follows.
type idPrefix string

func newIDPrefix(link adapters.Link) idPrefix { return idPrefix(idStart + shortHash(link.Name) + ".") }

// id differs from try to try only where a stream spends ids.
func (p idPrefix) id(mark adapters.Mark, try int) string {
	if try == 0 {
		return string(p) + mark.String()
	}
	return string(p) + mark.String() + suffixStart + strconv.Itoa(try)
}

// parseMark reads the end of an id.
func parseMark(text string) (adapters.Mark, bool) {
	text, _, _ = strings.Cut(text, suffixStart)
	mark, err := adapters.ParseMark(text)
	return mark, err == nil
}

// mark gives the mark in an id, if the id is this link's.
func (p idPrefix) mark(id string) (adapters.Mark, bool) {
	text, ours := strings.CutPrefix(id, string(p))
	if !ours {
		return adapters.Mark{}, false
	}
	return parseMark(text)
}

// isFerrysID says whether any link of any Ferry wrote this id.
func isFerrysID(id string) bool {
	rest, found := strings.CutPrefix(id, idStart)
	if !found {
		return false
	}
	_, mark, _ := strings.Cut(rest, ".")
	_, ok := parseMark(mark)
	return ok
}
