package config

import (
	"errors"
	"io"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parse gives the map that a file holds, or nil.
func (l *loader) parse(file, text string) *node {
	documents, err := parseDocuments(text)
	if err != nil {
		line, nearby := locate(text)
		l.report(&node{file: file, line: line}, "%s", explain(err, nearby))
		return nil
	}
	if len(documents) == 0 {
		return &node{file: file, kind: mapNode}
	}
	if len(documents) > 1 {
		l.report(&node{file: file, line: documents[1].Line}, `a second YAML document begins here; remove the "---", or move it to a file of its own and include that`)
		l.incomplete = true
	}
	l.lines = nil
	for _, line := range lineEnd.Split(text, -1) {
		l.lines = append(l.lines, []rune(line))
	}
	y := documents[0].Content[0]
	root := l.build(&node{file: file, line: y.Line}, y, 0)
	if l.overLimit() || !l.isMap(root, "bridges: …") {
		return nil
	}
	return root
}

// parseDocuments leaves out empty documents, and stops after two.
func parseDocuments(text string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); len(documents) < 2; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if document.Content[0].Tag != "!!null" {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

// locate finds the line of a syntax error: the first with which the text fails
// as it does whole. The library gives the line where the enclosing map begins,
// or the one before, or none. nearby is that line with the one above it.
func locate(text string) (line int, nearby string) {
	// With an empty first line, the library's message never depends on where
	// the text ends.
	lines := strings.SplitAfter("\n"+strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	failure := func(last int) string {
		if _, err := parseDocuments(strings.Join(lines[:last+1], "")); err != nil {
			return err.Error()
		}
		return ""
	}
	whole := failure(len(lines) - 1)
	line = max(1, sort.Search(len(lines)-1, func(last int) bool { return failure(last) == whole }))
	return line, lines[line-1] + lines[line]
}

var (
	lineEnd       = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`) // as YAML counts lines
	libraryPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	tabIndent     = regexp.MustCompile(`\n *\t`)
)

// explain never quotes the file. Of the library's messages, only that of an
// unknown anchor does.
func explain(err error, nearby string) string {
	problem := libraryPrefix.ReplaceAllString(err.Error(), "")
	switch {
	case strings.HasPrefix(problem, "unknown anchor"):
		return `"*" refers to an anchor that is not defined above; define it with "&", or put the value in quotes`
	case tabIndent.MatchString(nearby):
		return "the line is indented with a tab, which YAML forbids; use spaces"
	case strings.Contains(nearby, "\u00a0"):
		return "this line or the one above has a no-break space, as text from a web page does; write a plain space"
	case strings.Contains(nearby, "\n```"):
		return "the line is a Markdown fence, not YAML; remove it"
	case strings.Contains(problem, "UTF-8"), strings.Contains(problem, "Unicode character"), strings.Contains(problem, "control characters"):
		return "the line is not plain UTF-8 text; save the file as UTF-8, and remove any control characters"
	case strings.Contains(problem, "expected ','"):
		return `not valid YAML: ` + problem + `; close each bracket, and inside brackets put quotes round a value that has "${", "?" or ","`
	case strings.Contains(problem, "end of stream"):
		return "not valid YAML: a quote is never closed; close it"
	case strings.Contains(problem, "escape character"), strings.Contains(problem, "hexdecimal"):
		return `not valid YAML: inside double quotes "\" begins an escape; use single quotes`
	}
	return "not valid YAML: " + problem + `; here and on the line above, check the indentation, put a space after each key's colon, and put quotes round a value that has ": " or begins with a symbol`
}
