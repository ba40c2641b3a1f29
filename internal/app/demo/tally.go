package demo

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"
)

// tally counts what arrives. The bodies that are sent are the numbers from 1.
type tally struct {
	sent, arrived             int
	repeated, late, strangers int
	seen                      map[int]bool
	highest                   int
}

func (t *tally) count(body string) {
	if t.seen == nil {
		t.seen = map[int]bool{}
	}
	t.arrived++
	switch n, err := strconv.Atoi(body); {
	case err != nil || n < 1 || n > t.sent:
		t.strangers++
	case t.seen[n]:
		t.repeated++
	default:
		if n < t.highest {
			t.late++
		}
		t.seen[n], t.highest = true, max(t.highest, n)
	}
}

func (t tally) lost() int { return t.sent - len(t.seen) }

func (t tally) perfect() bool { return t.lost()+t.repeated+t.late+t.strangers == 0 }

func (t tally) String() string {
	text := fmt.Sprintf("%s sent, %s arrived: %s lost, %s repeated, %s out of order",
		comma(t.sent), comma(t.arrived), comma(t.lost()), comma(t.repeated), comma(t.late))
	if t.strangers > 0 {
		text += ", " + comma(t.strangers) + " never sent"
	}
	return text
}

func comma(n int) string { return humanize.Comma(int64(n)) }
