package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/internal/base/units"
)

func count[V int | int64](least V) reader[V] {
	return parsed("a whole number", func(s string) (V, error) {
		n, err := strconv.ParseInt(strings.ReplaceAll(s, "_", ""), 10, 64)
		switch {
		case errors.Is(err, strconv.ErrRange) && n > 0, int64(V(n)) != n:
			return 0, units.ErrTooLarge
		case err != nil:
			return 0, errors.New("is not a whole number; write digits only, such as 1000")
		case V(n) < least:
			return 0, fmt.Errorf("is too small; write %d or more", least)
		}
		return V(n), nil
	})
}

func size[V int | int64](least V) reader[V] {
	return parsed("a size, such as 4MiB", func(s string) (V, error) {
		n, err := units.ParseSize(s)
		switch {
		case err != nil:
			return 0, err
		case int64(V(n)) != n:
			return 0, units.ErrTooLarge
		case V(n) < least:
			return 0, fmt.Errorf("is too small; write %s or more", humanize.IBytes(uint64(least)))
		}
		return V(n), nil
	})
}

func duration(least time.Duration) reader[time.Duration] {
	return parsed("a duration, such as 30s", func(s string) (time.Duration, error) {
		d, err := units.ParseDuration(s)
		if err == nil && d < least {
			err = fmt.Errorf("is too short; write %v or more", least)
		}
		return d, err
	})
}
