package qos_test

import (
	"strings"
	"testing"

	"github.com/ferry/ferry/qos"
)

func TestLevelsAreReadInWebLogicsSpellingsAndWrittenInOne(t *testing.T) {
	for text, want := range map[string]string{
		"exactly-once": "exactly-once", "Exactly-once": "exactly-once", "EXACTLY_ONCE": "exactly-once",
		"duplicate-okay": "duplicate-okay", "Duplicate Okay": "duplicate-okay", "At-Least-Once": "duplicate-okay",
		"at-most-once": "at-most-once", "Atmost-once": "at-most-once",
	} {
		level := qos.Level(-1)
		if err := level.UnmarshalText([]byte(text)); err != nil {
			t.Error(err)
		}
		if got, err := level.MarshalText(); string(got) != want || err != nil {
			t.Errorf("%q is %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestAnUnknownLevelIsRefusedWithTheChoices(t *testing.T) {
	for _, text := range []string{"", "once", "0"} {
		var level qos.Level
		err := level.UnmarshalText([]byte(text))
		if err == nil || !strings.Contains(err.Error(), "exactly-once, duplicate-okay or at-most-once") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
