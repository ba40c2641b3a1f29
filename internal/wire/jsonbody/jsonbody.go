// Package jsonbody reads and changes values in a message's JSON body. What it does not change stays byte for byte.
package jsonbody

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

// Past a limit, a body does not count as JSON.
const (
	maxBytes = 128 << 20
	// maxDepth keeps a body from exhausting the stack.
	maxDepth = 1000
	// maxParts bounds a path.
	maxParts = 64
	// maxTwins bounds how often one key is removed, since each time copies the body.
	maxTwins = 16
)

// Check says why a body is not JSON that can be read.
func Check(body []byte) error {
	switch {
	case len(body) > maxBytes:
		return fmt.Errorf("the body has more than the %d MiB that Ferry reads as JSON", maxBytes>>20)
	case bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) > maxDepth && nestsTooDeep(body):
		return fmt.Errorf("the body nests more than %d deep", maxDepth)
	case bytes.HasPrefix(body, []byte("\ufeff")):
		return errors.New("the body begins with a byte order mark, which JSON does not allow")
	case !gjson.ValidBytes(body):
		return errors.New("the body is not JSON")
	}
	return nil
}

func nestsTooDeep(body []byte) bool {
	depth, inString := 0, false
	for i := 0; i < len(body) && depth <= maxDepth; i++ {
		switch c := body[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[', c == '{':
			depth++
		case c == ']', c == '}':
			depth--
		}
	}
	return depth > maxDepth
}

// Path leads to a value by keys, and by places in arrays from 0. Its methods need a body that has passed Check.
type Path struct {
	keys []string
	// query is the same as gjson takes it.
	query string
}

// ParsePath reads one such as "items.0.sku".
func ParsePath(text string) (Path, error) {
	parts := strings.SplitN(text, ".", maxParts+1)
	if len(parts) > maxParts {
		return Path{}, fmt.Errorf("has more than %d parts", maxParts)
	}
	escaped := make([]string, len(parts))
	for i, part := range parts {
		switch {
		case part == "":
			return Path{}, errors.New("has an empty part; write it like json.customer.id")
		case strings.ContainsAny(part, "[]"):
			return Path{}, errors.New("has brackets; write a place in an array like json.items.0.sku")
		case strings.ContainsFunc(part, isForeign):
			return Path{}, fmt.Errorf("has the part %.40q; a path leads to one value, by keys of letters, digits and _ - $ @ : / or by places from 0", part)
		}
		escaped[i] = gjson.Escape(part)
	}
	return Path{parts, strings.Join(escaped, ".")}, nil
}

func isForeign(r rune) bool {
	return !unicode.In(r, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune("_-$@:/", r)
}

// Get gives the value, whose Exists may be false.
func (p Path) Get(body []byte) gjson.Result { return gjson.GetBytes(body, p.query) }

// Set gives a new body in which the path leads to a value in JSON. It adds the objects that are missing, and no array or place.
func (p Path) Set(body []byte, value string) ([]byte, error) {
	at := gjson.ParseBytes(body)
	at.Raw = strings.TrimRight(at.Raw, space)
	for i, key := range p.keys {
		next, count := member(at, key)
		switch end := at.Index + len(at.Raw); {
		case count == 1:
			at = next
		case count > 1:
			return nil, fmt.Errorf("the body has the key %s twice, and readers differ in which they take", key)
		case at.IsArray():
			return nil, fmt.Errorf("the array has no place %s", key)
		case at.Type == gjson.Null:
			return splice(body, at.Index, end, "{"+members(p.keys[i:], value)+"}"), nil
		case !at.IsObject():
			return nil, fmt.Errorf("what is to hold %s is neither an object nor an array", key)
		default:
			last, comma := bytes.TrimRight(body[:end-1], space), ","
			if len(last) == at.Index+1 {
				comma = ""
			}
			return splice(body, len(last), len(last), comma+members(p.keys[i:], value)), nil
		}
	}
	return splice(body, at.Index, at.Index+len(at.Raw), value), nil
}

// member counts what an object has under this key, or an array at this place.
func member(of gjson.Result, key string) (found gjson.Result, count int) {
	if of.Type != gjson.JSON {
		return found, 0
	}
	of.ForEach(func(name, value gjson.Result) bool {
		if name.String() == key {
			found, count = value, count+1
		}
		return true
	})
	return found, count
}

// members spells the first key with its value, in which the others nest.
func members(keys []string, value string) string {
	if len(keys) > 1 {
		value = "{" + members(keys[1:], value) + "}"
	}
	return Quote(keys[0]) + ":" + value
}

// Quote gives text as a string of JSON.
func Quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // any string encodes
	return strings.TrimSuffix(quoted.String(), "\n")
}

func splice(body []byte, from, to int, text string) []byte {
	return slices.Concat(body[:from], []byte(text), body[to:])
}

// Remove gives a body without the value. Where a key comes twice, both go, since readers differ in which they take.
func (p Path) Remove(body []byte) ([]byte, error) {
	for range maxTwins {
		found := p.Get(body)
		if !found.Exists() {
			return body, nil
		}
		before, isMember := bytes.CutSuffix(bytes.TrimRight(body[:found.Index], space), []byte(":"))
		// In an array, the next item has its place now.
		if body = cut(body, found, before, isMember); !isMember || !p.mayBeIn(body) {
			return body, nil
		}
	}
	return nil, fmt.Errorf("the body has the key more than %d times", maxTwins-1)
}

// mayBeIn is much faster than a Get that finds nothing. An escape can spell a key in another way.
func (p Path) mayBeIn(body []byte) bool {
	return bytes.Contains(body, []byte(p.keys[len(p.keys)-1])) || bytes.IndexByte(body, '\\') >= 0
}

const space = " \t\r\n"

// cut takes out a value with its comma, and a member's key too. before is what precedes the value or its colon.
func cut(body []byte, found gjson.Result, before []byte, isMember bool) []byte {
	start, end := found.Index, found.Index+len(found.Raw)
	if isMember {
		// A key that a path can name has no quote in it.
		start = bytes.LastIndexByte(before[:bytes.LastIndexByte(before, '"')], '"')
	}
	if earlier := bytes.TrimRight(body[:start], space); bytes.HasSuffix(earlier, []byte(",")) {
		start = len(earlier) - 1
	} else if later, has := bytes.CutPrefix(bytes.TrimLeft(body[end:], space), []byte(",")); has {
		end = len(body) - len(bytes.TrimLeft(later, space))
	}
	return splice(body, start, end, "")
}
