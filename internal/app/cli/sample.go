package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/textfile"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/wire/msgjson"
)

// trial is what one bridge or imported destination would do with the sample.
type trial struct {
	Name string `json:"name"`
	// Fate is forwarded, dead-lettered or passed-over.
	Fate    string          `json:"fate"`
	Target  string          `json:"target,omitempty"`
	Message json.RawMessage `json:"message,omitempty"`
	Reason  string          `json:"reason,omitempty"`
	Detail  string          `json:"detail,omitempty"`
}

func readSample(path string, now time.Time) (m message.Message, err error) {
	text, err := textfile.Read(path)
	if err != nil {
		return m, usagef("--sample: %w", err)
	}
	if syntax, is := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); is {
		return m, usagef("--sample: %s:%d: %w; it must be one message in JSON", path, 1+strings.Count(text[:syntax.Offset], "\n"), syntax)
	}
	if m, err = msgjson.Decode([]byte(text), now); err != nil {
		return m, usagef(`--sample: %s: %w; it must be one message, like {"subject": "orders.new", "properties": {"region": "eu"}, "body": "…"}`, path, err)
	}
	return m, nil
}

func trySample(c config.Config, path string) (trials []trial, err error) {
	now := time.Now()
	m, err := readSample(path, now)
	if err != nil {
		return nil, err
	}
	var all []engine.Trial
	for _, b := range c.Bridges {
		if schema.BridgeOf(b.Name) == b.Name {
			all = append(all, engine.Try(b, m, now)...)
		}
	}
	for _, d := range c.Imported {
		all = append(all, engine.Try(d.Bridge(), m, now)...)
	}
	for _, tried := range all {
		t := trial{Name: strings.TrimPrefix(tried.Bridge, schema.Imported), Fate: "passed-over", Target: tried.Target, Reason: string(tried.Reason), Detail: tried.Detail}
		if tried.Message != nil {
			t.Fate, t.Message = "forwarded", msgjson.Encode(tried.Message, "", now)
		} else if tried.Reason != "" {
			t.Fate = "dead-lettered"
		}
		trials = append(trials, t)
	}
	return trials, nil
}

func renderTrials(w io.Writer, trials []trial) {
	for _, t := range trials {
		fmt.Fprintf(w, "%s: the sample would be %s\n", t.Name, t.Fate)
		labelled(w, "to", t.Target)
		labelled(w, "as", string(t.Message))
		labelled(w, "reason", t.Reason)
		labelled(w, "because", t.Detail)
	}
}
