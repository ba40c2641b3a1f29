// Package units reads numbers, sizes, durations and times as people write them. Its errors follow a name.
package units

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const decimal = `\d+(?:\.\d+)?`

var (
	// PlainNumber matches a number with no unit.
	PlainNumber = regexp.MustCompile(`^` + decimal + `$`)
	// go-humanize alone would read "1,5 GB" as 15 GB, and "1.500" as one byte.
	sizePattern     = regexp.MustCompile(`^(?:\d+|` + decimal + ` *[A-Za-z]+)$`)
	durationPattern = regexp.MustCompile(`^(?:(` + decimal + `) *d *)?((?:` + decimal + ` *(?:h|m|s|ms|us|µs|ns) *)*)$`)

	// ErrTooLarge is a number that does not fit.
	ErrTooLarge = errors.New("is too large; write a smaller one")
)

// ParseDuration adds days, of 24 hours, to Go's durations.
func ParseDuration(s string) (time.Duration, error) {
	if PlainNumber.MatchString(s) {
		if strings.Trim(s, "0.") == "" {
			return 0, nil
		}
		return 0, errors.New("needs a unit, such as 60s or 500ms")
	}
	match := durationPattern.FindStringSubmatch(strings.ToLower(s))
	if match == nil || s == "" {
		return 0, errors.New("is not a duration; write it like 500ms, 15s, 5m, 1h30m or 7d")
	}
	daysAsHours, daysErr := time.ParseDuration("0" + match[1] + "h")
	rest, restErr := time.ParseDuration("0s" + strings.ReplaceAll(match[2], " ", ""))
	if daysErr != nil || restErr != nil || daysAsHours > (math.MaxInt64-rest)/24 {
		return 0, ErrTooLarge
	}
	return 24*daysAsHours + rest, nil
}

// ParseSize reads a number of bytes, with or without a unit.
func ParseSize(s string) (int64, error) {
	s = strings.ReplaceAll(s, "_", "")
	n, err := humanize.ParseBytes(s)
	if err != nil || !sizePattern.MatchString(s) || n > math.MaxInt64 {
		return 0, errors.New("is not a size; write it like 1048576, 4MiB or 1.5 GB, below 8 EiB")
	}
	return int64(n), nil
}

// ParseDecimal reads digits, with or without a point.
func ParseDecimal(s string) (float64, error) {
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || !PlainNumber.MatchString(s) {
		return 0, errors.New("is not a number; write it like 2 or 1.5")
	}
	return n, nil
}
