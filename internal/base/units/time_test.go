package units

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestParseTimeGuessesNothing(t *testing.T) {
	for text, want := range map[string]string{
		"2027-01-31T09:00:00Z":           "2027-01-31T09:00:00Z",
		"2027-01-31t09:00:00.25z":        "2027-01-31T09:00:00.25Z",
		"2027-01-31T10:00:00+01:00":      "2027-01-31T09:00:00Z",
		"2027-01-31T23:30:00-05:30":      "2027-02-01T05:00:00Z",
		"1970-01-01T00:00:00Z":           "1970-01-01T00:00:00Z",
		"2027-01-31T09:00:00":            "has no zone",
		"2027-01-31T10:00:00 01:00":      "%2B",
		"2027-02-30T09:00:00Z":           "does not exist",
		"2027-01-31T24:00:00Z":           "does not exist",
		"1969-12-31T23:59:59Z":           "out of range",
		"9999-12-31T23:59:59-01:00":      "out of range",
		"2027-01-31":                     "is not a time",
		"2027-01-31T9:00:00Z":            "is not a time",
		"2027-01-31T09:00:00+24:00":      "is not a time",
		"2027-01-31T09:00:00Z yesterday": "is not a time",
		"1801386000":                     "is not a time",
		"":                               "is not a time",
	} {
		at, err := ParseTime(text)
		_, refusalWanted := time.Parse(time.RFC3339, want)
		if got := at.Format(time.RFC3339Nano); refusalWanted == nil && got != want || refusalWanted != nil && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %s, %v; want %s", text, got, err, want)
		}
	}
}
