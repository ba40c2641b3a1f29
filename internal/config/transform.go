package config

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/ferry/ferry/internal/wire/transform"
)

// steps checks each path and value by itself, so that a mistake has its line.
var steps = reader[[]transform.Step]{form{about: "a list of steps, each with set or remove", items: &stepKeys.form}, func(l *loader, n *node, into *[]transform.Step) {
	*into = nil
	for _, item := range n.items() {
		var step transform.Step
		if stepKeys.read(l, item, &step); !item.anyFailed() && l.checkStep(item, step) {
			*into = append(*into, step)
		}
	}
}}

var stepKeys = section(
	key[transform.Step]{"set", reader[transform.Step]{form{about: "a map of paths and values", each: &text.form}, (*loader).readSet}},
	key[transform.Step]{"remove", reader[transform.Step]{listOf(text).form, (*loader).readRemove}},
)

// jsonScalar is a number, true or false as JSON writes them. YAML also has such as 007 and 0x1F, which stay text.
var jsonScalar = regexp.MustCompile(`^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)$`)

func (n *node) isTyped() bool { return !n.isText && jsonScalar.MatchString(n.text) }

func (l *loader) readSet(n *node, step *transform.Step) {
	if !l.isMap(n, `{properties.region: "{json.country}"}`) {
		return
	}
	step.Set = map[string]transform.Value{}
	for _, entry := range n.children {
		if entry.hasVariable() && !entry.supplied {
			l.report(entry, "cannot have a variable, which may be a secret, since Ferry stores and shows a step; write the value itself, or $${ for those characters")
		} else if s, ok := l.scalar(entry, "a value", verbatim); ok {
			step.Set[entry.name] = transform.Value{Text: s, Typed: entry.isTyped()}
			l.checkStep(entry, transform.Step{Set: map[string]transform.Value{entry.name: step.Set[entry.name]}})
		}
	}
}

func (l *loader) readRemove(n *node, step *transform.Step) {
	for _, item := range n.items() {
		if path, ok := l.scalar(item, "a path", verbatim); ok {
			step.Remove = append(step.Remove, path)
			l.checkStep(item, transform.Step{Remove: []string{path}})
		}
	}
}

func (l *loader) checkStep(at *node, step transform.Step) bool {
	_, err := transform.Parse([]transform.Step{step})
	if err != nil {
		l.report(at, "%s", l.withoutSecrets(strings.ReplaceAll(err.Error(), "\n", "; ")))
	}
	return err == nil
}

// StepsAsWritten gives steps as a Definition has them.
func StepsAsWritten(steps []transform.Step) (written []any) {
	for _, step := range steps {
		set := map[string]any{}
		for path, v := range step.Set {
			if set[path] = strings.ReplaceAll(v.Text, "${", "$${"); v.Typed {
				set[path] = json.RawMessage(v.Text)
			}
		}
		if len(set) > 0 {
			written = append(written, map[string]any{"set": set})
		} else {
			written = append(written, map[string]any{"remove": step.Remove})
		}
	}
	return written
}
