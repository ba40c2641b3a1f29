package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const decimal = `\d+(?:\.\d+)?`

var (
	plainNumber = regexp.MustCompile(`^` + decimal + `$`)
	// go-humanize alone would read "1,5 GB" as 15 GB, and "1.500" as one byte.
	sizePattern     = regexp.MustCompile(`^(?:\d+|` + decimal + ` *[A-Za-z]+)$`)
	durationPattern = regexp.MustCompile(`^(?:(` + decimal + `) *d *)?((?:` + decimal + ` *(?:h|m|s|ms|us|µs|ns) *)*)$`)

	errTooLarge = errors.New("is too large; write a smaller one")
)

func count[V int | int64](least V) reader[V] {
	return parsed("a whole number", func(s string) (V, error) {
		n, err := strconv.ParseInt(strings.ReplaceAll(s, "_", ""), 10, 64)
		switch {
		case errors.Is(err, strconv.ErrRange) && n > 0, int64(V(n)) != n:
			return 0, errTooLarge
		case err != nil:
			return 0, errors.New("is not a whole number; write digits only, such as 1000")
		case V(n) < least:
			return 0, fmt.Errorf("is too small; write %d or more", least)
		}
		return V(n), nil
	})
}

func parseDecimal(s string) (float64, error) {
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || !plainNumber.MatchString(s) {
		return 0, errors.New("is not a number; write it like 2 or 1.5")
	}
	return n, nil
}

func size[V int | int64](least V) reader[V] {
	return parsed("a size, such as 4MiB", func(s string) (V, error) {
		n, err := parseSize(s)
		switch {
		case err != nil:
			return 0, err
		case int64(V(n)) != n:
			return 0, errTooLarge
		case V(n) < least:
			return 0, fmt.Errorf("is too small; write %s or more", humanize.IBytes(uint64(least)))
		}
		return V(n), nil
	})
}

func parseSize(s string) (int64, error) {
	s = strings.ReplaceAll(s, "_", "")
	n, err := humanize.ParseBytes(s)
	if err != nil || !sizePattern.MatchString(s) || n > math.MaxInt64 {
		return 0, errors.New("is not a size; write it like 1048576, 4MiB or 1.5 GB, below 8 EiB")
	}
	return int64(n), nil
}

func duration(least time.Duration) reader[time.Duration] {
	return parsed("a duration, such as 30s", func(s string) (time.Duration, error) {
		d, err := ParseDuration(s)
		if err == nil && d < least {
			err = fmt.Errorf("is too short; write %v or more", least)
		}
		return d, err
	})
}

// ParseDuration adds days, of 24 hours, to Go's durations.
func ParseDuration(s string) (time.Duration, error) {
	if plainNumber.MatchString(s) {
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
		return 0, errTooLarge
	}
	return 24*daysAsHours + rest, nil
}
