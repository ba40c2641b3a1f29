package demo

import (
	"strings"
	"testing"
)

func TestOnlyAllOnceAndInOrderIsPerfect(t *testing.T) {
	for bodies, want := range map[string]string{
		"1 2 3":     "3 arrived: 0 lost, 0 repeated, 0 out of order",
		"":          "0 arrived: 3 lost, 0 repeated, 0 out of order",
		"1 2 2":     "3 arrived: 1 lost, 1 repeated, 0 out of order",
		"1 2 3 1":   "4 arrived: 0 lost, 1 repeated, 0 out of order",
		"1 3 2":     "3 arrived: 0 lost, 0 repeated, 1 out of order",
		"1 2 3 4 x": "5 arrived: 0 lost, 0 repeated, 0 out of order, 2 never sent",
	} {
		got := tally{sent: 3}
		for body := range strings.FieldsSeq(bodies) {
			got.count(body)
		}
		if got.String() != "3 sent, "+want || got.perfect() != (bodies == "1 2 3") {
			t.Errorf("%q: %s; perfect: %v", bodies, got, got.perfect())
		}
	}
}
