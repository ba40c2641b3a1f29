package adapters_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/adapters"
)

var errRefused = errors.New("refused")

func TestConnectTriesEachAddressOnceAndNamesTheCause(t *testing.T) {
	var tried []string
	err := parse(t, "x://a:1,b,[::1]").Connect(t.Context(), 9, func(_ context.Context, address string) error {
		tried = append(tried, address)
		return errRefused
	})
	if slices.Sort(tried); !slices.Equal(tried, []string{"[::1]:9", "a:1", "b:9"}) || !errors.Is(err, errRefused) {
		t.Errorf("tried %q: %v", tried, err)
	}
	wantError(t, err, "a:1: refused", "b:9: refused", "[::1]:9: refused")
}

func TestConnectKeepsItsErrorShort(t *testing.T) {
	err := parse(t, "x://a:1-200").Connect(t.Context(), 9, func(context.Context, string) error { return errRefused })
	if err == nil || strings.Count(err.Error(), "refused") != 3 {
		t.Errorf("want three causes, got: %v", err)
	}
	wantError(t, adapters.Endpoint{}.Connect(t.Context(), 9, nil), "hosts")
}

func TestConnectStopsAtTheFirstThatWorksAndSpreadsTheLoad(t *testing.T) {
	const rounds = 200
	tried := map[string]int{}
	for range rounds {
		err := parse(t, "x://a,b").Connect(t.Context(), 9, func(_ context.Context, address string) error {
			tried[address]++
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if len(tried) != 2 || tried["a:9"]+tried["b:9"] != rounds {
		t.Errorf("tried %v", tried)
	}
}

func TestSilentHostsLeaveTimeForTheOneThatWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 50 {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			err := parse(t, "x://a:1-6").Connect(ctx, 9, func(ctx context.Context, address string) error {
				if address != "a:1" {
					<-ctx.Done()
				}
				return ctx.Err()
			})
			if cancel(); err != nil {
				t.Fatal(err)
			}
		}
	})
}
