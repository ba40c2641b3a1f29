package selector

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
)

type labelledCase struct {
	Selector, Want string
	Message        struct {
		ID, Type      string
		CorrelationID string `json:"correlation_id"`
		Priority      *uint8
		Persistent    *bool
		Timestamp     time.Time
		Properties    map[string]any
	}
}

func (c labelledCase) message(t *testing.T) *message.Message {
	given := c.Message
	m := &message.Message{
		ID: given.ID, Type: given.Type, CorrelationID: given.CorrelationID, Priority: given.Priority,
		Timestamp: given.Timestamp, Transient: given.Persistent != nil && !*given.Persistent,
	}
	for name, raw := range given.Properties {
		p := message.Property{Name: name}
		switch v := raw.(type) {
		case string:
			p.Value = message.String(v)
		case bool:
			p.Value = message.Bool(v)
		case json.Number:
			if n, err := v.Int64(); err == nil {
				p.Value = message.Int64(n)
			} else if f, err := v.Float64(); err == nil {
				p.Value = message.Float64(f)
			}
		}
		if p.Value == nil {
			t.Fatalf("cannot read the property %s = %v", name, raw)
		}
		m.Properties = append(m.Properties, p)
	}
	return m
}

func TestModelLabelledCasesHold(t *testing.T) {
	data, err := os.ReadFile("testdata/cases.jsonl")
	if err != nil || len(data) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	for decoder.More() {
		var c labelledCase
		if err := decoder.Decode(&c); err != nil {
			t.Fatal(err)
		}
		got := "no-match"
		s, err := Parse(c.Selector)
		if err != nil {
			got = "invalid"
		} else if s.Matches(c.message(t)) {
			got = "match"
		}
		if got != c.Want {
			t.Errorf("%q on %+v: %s (%v), want %s", c.Selector, c.Message, got, err, c.Want)
		}
	}
}
