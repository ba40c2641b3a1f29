// Package transform reshapes messages by a list of steps. The result depends on nothing but the message and its Origin.
package transform

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/jsonbody"
)

const (
	// maxChanges counts the paths of all steps.
	maxChanges = 1000
	// A message may double, and grow by maxGrowth more.
	maxGrowth = 1 << 20
)

// Step has one of Set and Remove.
type Step struct {
	// Set gives values by path. All are worked out before any is set.
	Set map[string]Value `json:"set,omitempty"`
	// Remove has paths. What a message lacks is no error.
	Remove []string `json:"remove,omitempty"`
}

// Value is what a step sets.
type Value struct {
	// Text may have placeholders.
	Text string `json:"text"`
	// Typed is set if Text is a number, true or false as JSON writes them, and is to have that type.
	Typed bool `json:"typed,omitempty"`
}

// Origin is what is known of a message beside its content.
type Origin struct {
	// Source names the queue, topic or stream.
	Source string
	// Taken is when Ferry took it, from which a ttl counts.
	Taken time.Time
}

// draft is a message that is being changed. The memory that it points to is replaced, and never written to.
type draft struct {
	*message.Message
	Origin
	isJSON bool
}

func (d *draft) checkJSON() (err error) {
	if !d.isJSON {
		err = jsonbody.Check(d.Body)
		d.isJSON = err == nil
	}
	return err
}

// Transform is steps that have been read. It is safe for concurrent use.
type Transform []step

type step struct {
	sets    []setting
	removes []Path
}

type setting struct {
	path Path
	// typed is the value, unless there is a template.
	typed    value
	template template
	// forbidden is that of template.fill.
	forbidden string
}

// Parse reads steps. Its error joins all their mistakes.
func Parse(steps []Step) (t Transform, err error) {
	changes := 0
	for _, s := range steps {
		if changes += len(s.Set) + len(s.Remove); changes > maxChanges {
			return nil, fmt.Errorf("the steps set and remove more than %d values; use fewer", maxChanges)
		}
		if (len(s.Set) == 0) == (len(s.Remove) == 0) {
			err = errors.Join(err, errors.New("each step either sets or removes; write them like - set: {…} and - remove: […]"))
		}
		var next step
		for _, path := range slices.Sorted(maps.Keys(s.Set)) {
			one, mistake := parseSetting(path, s.Set[path])
			next.sets, err = append(next.sets, one), errors.Join(err, mistake)
		}
		for _, path := range slices.Compact(slices.SortedFunc(slices.Values(s.Remove), lastPlaceFirst)) {
			one, mistake := parseChangeable(path)
			next.removes, err = append(next.removes, one), errors.Join(err, mistake)
		}
		t = append(t, next)
	}
	return t, err
}

// lastPlaceFirst orders paths so that no removal from an array shifts the place that another names.
func lastPlaceFirst(a, b string) int {
	return slices.CompareFunc(strings.Split(b, "."), strings.Split(a, "."), func(x, y string) int {
		return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
	})
}

func parseChangeable(text string) (Path, error) {
	p, err := ParsePath(text)
	if err == nil && p.set == nil {
		err = fmt.Errorf("the path %.80q can only be read, in a placeholder", text)
	}
	return p, err
}

func parseSetting(path string, v Value) (s setting, err error) {
	if s.path, err = parseChangeable(path); err != nil {
		return s, err
	}
	if v.Typed {
		if s.typed = jsonValue(gjson.Parse(v.Text)); !gjson.Valid(v.Text) || s.typed.Value == nil {
			return s, fmt.Errorf("%.40q is not a number, true or false as JSON writes them; put it in quotes if it is text", v.Text)
		}
	} else if s.template, err = parseTemplate(v.Text); err != nil {
		return s, err
	} else if len(s.template) == 0 {
		s.typed.Value = message.String("")
	}
	switch {
	case path == "subject":
		s.forbidden = ".*>#"
	case path == "reply_to" && len(s.template) > 1:
		s.forbidden = ".*>#,/?:"
	case path == "reply_to":
		s.forbidden = "*>#"
	case path == "priority" || path == "ttl":
		// What needs no message can be tried now.
		d := &draft{Message: new(message.Message), isJSON: true}
		if fixed, needsMessage := s.value(d); needsMessage == nil {
			err = s.path.set(d, fixed)
		}
	}
	return s, err
}

func (s setting) value(d *draft) (value, error) {
	if len(s.template) == 0 {
		return s.typed, nil
	}
	return s.template.fill(d, s.forbidden)
}

// Apply changes m, and none of the memory that it points to. After an error m is of no use.
func (t Transform) Apply(m *message.Message, from Origin) error {
	if len(t) == 0 {
		return nil
	}
	d, most := &draft{Message: m, Origin: from}, 2*m.Size()+maxGrowth
	for _, s := range t {
		values, bytes := make([]value, 0, 8), 0
		for _, one := range s.sets {
			v, err := one.value(d)
			if values, bytes = append(values, v), bytes+len(v.text()); err == nil && bytes > most {
				err = errGrowth
			}
			if err != nil {
				return fmt.Errorf("cannot set %s: %w", one.path, err)
			}
		}
		for i, one := range s.sets {
			if err := one.path.set(d, values[i]); err != nil {
				return fmt.Errorf("cannot set %s: %w", one.path, err)
			}
		}
		for _, path := range s.removes {
			if err := path.remove(d); err != nil {
				return fmt.Errorf("cannot remove %s: %w", path, err)
			}
		}
		if m.Size() > most {
			return errGrowth
		}
	}
	return nil
}

var errGrowth = fmt.Errorf("the message would grow by more than its own size and %d MiB", maxGrowth>>20)
