package units

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// time.Parse alone would take an hour of one digit, and an offset such as +24:60.
var timePattern = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(Z|[+ -](?:[01]\d|2[0-3]):[0-5]\d)?$`)

// ParseTime reads RFC 3339, and gives UTC. It guesses no zone, since hosts differ in theirs.
func ParseTime(s string) (time.Time, error) {
	const like = "2027-01-31T09:00:00Z or 2027-01-31T10:00:00+01:00"
	s = strings.ToUpper(s)
	match := timePattern.FindStringSubmatch(s)
	switch {
	case match == nil:
		return time.Time{}, errors.New("is not a time; write it like " + like)
	case match[1] == "":
		return time.Time{}, errors.New("has no zone; write it like " + like)
	case match[1][0] == ' ':
		return time.Time{}, errors.New(`has a space before its zone; if that was a "+" in a URL, write it as %2B`)
	}
	t, err := time.Parse(time.RFC3339, s)
	if err != nil {
		return time.Time{}, errors.New("names a day or a time of day that does not exist; write it like " + like)
	}
	if t = t.UTC(); t.Year() < 1970 || t.Year() > 9999 {
		return time.Time{}, errors.New("is out of range; write a time from 1970 to 9999")
	}
	return t, nil
}
