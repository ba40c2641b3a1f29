package budget

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func reaches(l *Loan, size int, body string) bool {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return l.ReachFor(ended, size, body) == nil
}

func TestLoansStayWithinThePoolAndOneOverdraftForEachParty(t *testing.T) {
	const pool = 1000
	rapid.Check(t, func(t *rapid.T) {
		b := New(2 * pool)
		parties, loans := []*Party{b.NewParty(), b.NewParty()}, []*Loan{}
		for i := range 8 {
			loans = append(loans, parties[i%2].NewLoan(10, 1+i/4))
		}
		loan, size := rapid.SampledFrom(loans), rapid.IntRange(0, 3*pool/2)
		t.Repeat(map[string]func(*rapid.T){
			"reach": func(t *rapid.T) { reaches(loan.Draw(t, "loan"), size.Draw(t, "size"), "") },
			"offer": func(t *rapid.T) { loan.Draw(t, "loan").Offer(size.Draw(t, "size")) },
			"lower": func(t *rapid.T) { loan.Draw(t, "loan").Lower(size.Draw(t, "size")) },
			"share": func(t *rapid.T) {
				l := loan.Draw(t, "loan")
				l.Return()
				reaches(l, size.Draw(t, "size"), rapid.SampledFrom([]string{"a", "b"}).Draw(t, "body"))
			},
			"": func(t *rapid.T) {
				inPool := b.Lent()
				for _, p := range parties {
					if p.overdraft != nil {
						inPool -= p.overdraft.cost
					}
				}
				if inPool > pool || inPool != pool-b.available || !reaches(parties[0].NewLoan(10, 1), 10, "") {
					t.Fatalf("%d are lent of the pool, and %d left", inPool, b.available)
				}
			},
		})
		for _, l := range loans {
			l.Return()
		}
		if b.Lent() != 0 || b.available != pool || len(b.shares) > 0 || parties[0].overdraft != nil || parties[1].overdraft != nil {
			t.Fatalf("not all has come back: %+v", b)
		}
	})
}

func TestMessagesLargerThanTheBudgetPassAloneAndInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(100)
		party, passed := b.NewParty(), make(chan *Loan, 3)
		var loans []*Loan
		for range 3 {
			l := party.NewLoan(0, 1)
			loans = append(loans, l)
			go func() { _ = l.Reach(t.Context(), 1000); passed <- l }()
			synctest.Wait()
		}
		if !reaches(b.NewParty().NewLoan(0, 1), 1000, "") || !reaches(party.NewLoan(0, 1), 50, "") {
			t.Error("they hold up another party, or what fits")
		}
		if err := party.NewLoan(0, 1).GiveUpAfter(time.Second).Reach(t.Context(), 1); !errors.Is(err, ErrBusy) {
			t.Errorf("a wait ended with %v", err)
		}
		for i, l := range loans {
			if synctest.Wait(); len(passed) != 1 || <-passed != l {
				t.Fatalf("loan %d did not pass alone", i)
			}
			l.Return()
		}
	})
}

func TestASharedBodyIsReadAndCountedOnce(t *testing.T) {
	b, reads := New(2000), 0
	party := b.NewParty()
	for range 100 {
		l := party.NewLoan(0, 1)
		if !reaches(l, 800, "body") {
			t.Fatal("a sharer has to wait")
		}
		_, _ = l.Body("body", func() ([]byte, error) { reads++; return []byte("text"), nil })
	}
	if b.Lent() != 800 || reads != 1 {
		t.Errorf("%d are lent, after %d reads", b.Lent(), reads)
	}
}

func TestAnOverdraftThatFitsThePoolByNowMakesWay(t *testing.T) {
	party := New(200).NewParty()
	first, small := party.NewLoan(0, 1), party.NewLoan(0, 1)
	if !reaches(first, 100, "") || !reaches(small, 5, "") {
		t.Fatal("the pool and the overdraft are not free")
	}
	if first.Return(); !reaches(party.NewLoan(0, 1), 1000, "") {
		t.Error("a small loan keeps the overdraft from a large one")
	}
}
