package linkserver

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/wire/link"
)

// rig calls a handler as a client that may break the protocol. adapters/ferry tests the rest.
type rig struct {
	*Handler
	t     *testing.T
	token string
}

func newRig(t *testing.T, users ...access.User) *rig {
	log := slog.New(slog.DiscardHandler)
	store, err := sqlite.OpenDB(t.TempDir(), sqlite.Options{Name: "far"})
	if err != nil {
		t.Fatal(err)
	}
	b, err := queues.Open(store, queues.Options{AutoCreate: true, Logger: log})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{Handler: New(client.Options{Broker: provider.Of(b), Users: access.NewUsers(users, log), Budget: budget.New(8 << 20), Log: log}, ""), t: t}
	t.Cleanup(func() {
		if r.Close(); r.clients.Budget.Lent() > 0 {
			t.Error("some memory was never given back")
		}
		_, _ = b.Close(), store.Close()
	})
	return r
}

func frame(request link.Request, bodies ...string) []byte {
	var items []adapters.Item
	for _, body := range bodies {
		items = append(items, adapters.Item{Message: &message.Message{Body: []byte(body)}})
	}
	packed, _ := link.Pack(request, items, time.Now())
	return packed
}

func (r *rig) post(route string, body []byte, adjust ...func(*http.Request)) *httptest.ResponseRecorder {
	request, w := httptest.NewRequest(http.MethodPost, link.Root+route, bytes.NewReader(body)), httptest.NewRecorder()
	request.Header = http.Header{link.VersionHeader: {link.Version}, "Content-Type": {link.ContentType}, "Authorization": {"Bearer " + r.token}}
	for _, change := range adjust {
		change(request)
	}
	r.ServeHTTP(w, request)
	return w
}

func (r *rig) want(w *httptest.ResponseRecorder, status int, words string) {
	r.t.Helper()
	if w.Code != status || !strings.Contains(w.Body.String(), words) {
		r.t.Errorf("want %d with %q, got %d: %q", status, words, w.Code, w.Body)
	}
}

func opening(queue string) []byte {
	return frame(link.Request{Destination: "queue:" + queue, Name: "ferry.near.orders"})
}

// open gives the start of a session's routes.
func (r *rig) open(queue string) string {
	answer, _, err := link.Unpack[link.Answer](r.post(link.Open, opening(queue)).Body.Bytes(), time.Now())
	if err != nil {
		r.t.Fatal(err)
	}
	return answer.Session + "/"
}

func (r *rig) recovered(queue string) string {
	r.t.Helper()
	s := r.open(queue)
	r.want(r.post(s+"recover/1", frame(link.Request{})), http.StatusOK, "")
	return s
}

func (r *rig) bodies(queue string) (bodies []string) {
	for m, err := range r.clients.Broker.Browse(context.Background(), queues.Selection{From: queues.Queue(queue)}, 0) {
		if err == nil { // one that nothing was sent to does not exist
			bodies = append(bodies, string(m.Body))
		}
	}
	return bodies
}

func TestWhatAWebPageCanSendIsRefused(t *testing.T) {
	r := newRig(t)
	for _, page := range []func(*http.Request){
		func(q *http.Request) { q.Header.Del(link.VersionHeader) },
		func(q *http.Request) { q.Header.Set("Content-Type", "text/plain") },
		func(q *http.Request) { q.Header.Set("Origin", "http://rebound.invalid") },
		func(q *http.Request) { q.Method = http.MethodOptions },
	} {
		r.want(r.post(link.Open, opening("orders"), page), http.StatusBadRequest, "for other Ferries")
	}
}

func TestANewerClientIsToldWhichSideToUpgrade(t *testing.T) {
	r := newRig(t)
	w := r.post(link.Open, opening("orders"), func(q *http.Request) {
		q.URL.Path = "/link/v2/open"
		q.Header.Set(link.VersionHeader, "2")
	})
	if r.want(w, http.StatusBadRequest, "speaks version 1"); w.Header().Get(link.VersionHeader) != "1" {
		t.Errorf("the answer has no version: %v", w.Header())
	}
}

func TestASessionIsItsUsersAlone(t *testing.T) {
	r := newRig(t, access.User{Name: "a", Role: access.Admin, Token: adapters.SecretText("a")}, access.User{Name: "b", Role: access.Admin, Token: adapters.SecretText("b")})
	r.token = "a"
	s := r.recovered("orders")
	r.token = "b"
	r.want(r.post(s+"send/2", frame(link.Request{}, "b's")), http.StatusGone, "")
	r.token = "a"
	r.want(r.post(s+"send/2", frame(link.Request{}, "a's")), http.StatusOK, "")
}

func TestACallThatBreaksTheProtocolEndsItsSession(t *testing.T) {
	r := newRig(t)
	r.want(r.post(r.open("orders")+"send/1", frame(link.Request{}, "early")), http.StatusBadRequest, "must recover")
	for route, body := range map[string][]byte{
		"recover/2": frame(link.Request{}), "receive/1": frame(link.Request{}), "ack/2": frame(link.Request{}), "dance": frame(link.Request{}),
		"send/0": frame(link.Request{}, "a"), "send/" + strconv.Itoa(2+link.Window): frame(link.Request{}, "a"),
		"send/2": []byte("no frame"), "part/2": make([]byte, link.MaxBody+1), "check": frame(link.Request{Selector: strings.Repeat("x", maxSmall)}),
	} {
		s := r.recovered("orders")
		if w := r.post(s+route, body); w.Code/100 != 4 {
			t.Errorf("%s: status %d", route, w.Code)
		}
		r.want(r.post(s+"send/2", frame(link.Request{}, "after")), http.StatusGone, "")
	}
	if got := r.bodies("orders"); got != nil {
		t.Errorf("%q arrived", got)
	}
}

func TestPastTheLimitsClientsWait(t *testing.T) {
	r := newRig(t)
	s, batch := r.recovered("orders"), frame(link.Request{}, strings.Repeat(".", 1<<20))
	r.want(r.post(s+"part/2", batch[:10]), http.StatusOK, "")
	// Another party has all of the pool, and another session the overdraft.
	others := r.clients.Budget.NewParty().NewLoan(0, 1)
	_ = others.Reach(t.Context(), int(r.clients.Budget.ForBatches()))
	r.want(r.post(r.recovered("a")+"part/2", make([]byte, link.MaxBody)), http.StatusOK, "")
	r.want(r.post(s+"send/3", batch[10:]), http.StatusTooManyRequests, `"full":true,"unapplied":true`)
	others.Return()

	for range maxSessions - 1 {
		r.open("orders")
	}
	r.want(r.post(link.Open, opening("orders")), http.StatusBadRequest, "its limit")
}

func TestASessionEndsAtOnceWithItsHoldAndOtherwiseAfterASilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		killed, silent, live := r.recovered("a"), r.recovered("b"), r.recovered("c")
		ctx, hangUp := context.WithTimeout(t.Context(), link.HoldTime/2)
		defer hangUp()
		r.post(killed+link.Hold, frame(link.Request{}), func(q *http.Request) { *q = *q.WithContext(ctx) })
		r.want(r.post(killed+link.Check, frame(link.Request{})), http.StatusGone, "")
		for range silentForGood / link.HoldTime {
			r.want(r.post(live+link.Hold, frame(link.Request{})), http.StatusOK, "")
		}
		r.want(r.post(silent+link.Check, frame(link.Request{})), http.StatusGone, "")
	})
}

func TestHoweverSendsArriveWhatLandsIsInOrderAndOnce(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		// Some numbers are missing, and some come twice.
		arrivals := rapid.SliceOfN(rapid.IntRange(2, 6), 0, 8).Draw(rt, "arrivals")
		var want, got []string
		for i, next := 0, 2; i < len(arrivals) && !slices.Contains(arrivals[:i], arrivals[i]); i++ {
			for ; slices.Contains(arrivals[:i+1], next); next++ {
				want = append(want, strconv.Itoa(next))
			}
		}
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			s := r.recovered("orders")
			var calls sync.WaitGroup
			for _, number := range arrivals {
				calls.Go(func() { r.post(s+"send/"+strconv.Itoa(number), frame(link.Request{}, strconv.Itoa(number))) })
				synctest.Wait()
			}
			calls.Wait()
			got = r.bodies("orders")
		})
		if !slices.Equal(got, want) {
			rt.Fatalf("got %q, want %q", got, want)
		}
	})
}

// chunked hides a request's length, as a proxy may.
func chunked(q *http.Request) { q.ContentLength = -1 }

func TestCallsOfUnknownLengthTakeOnlyTheMemoryThatTheyNeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		var holds sync.WaitGroup
		for range 20 {
			s := r.open("orders")
			holds.Go(func() { r.want(r.post(s+link.Hold, frame(link.Request{}), chunked), http.StatusOK, "") })
			synctest.Wait()
		}
		holds.Wait()
	})
}

func TestTinyPartsHoldNoMoreThanIsCounted(t *testing.T) {
	r := newRig(t)
	s, batch := r.recovered("orders"), frame(link.Request{}, "whole")
	last := len(batch) - 1
	for i := range last {
		r.want(r.post(s+"part/"+strconv.Itoa(2+i), batch[i:i+1], chunked), http.StatusOK, "")
	}
	if held := cap(r.sessions[strings.TrimSuffix(s, "/")].parts); held > 2*last {
		t.Errorf("%d bytes take %d", last, held)
	}
	r.want(r.post(s+"send/"+strconv.Itoa(2+last), batch[last:]), http.StatusOK, "")
	if got := r.bodies("orders"); !slices.Equal(got, []string{"whole"}) {
		t.Errorf("%q arrived", got)
	}
}

func TestASessionEndsWithItsRight(t *testing.T) {
	shop := access.User{Name: "shop", Token: adapters.SecretText("t"), Send: []string{"a", "b"}}
	r := newRig(t, shop)
	r.token = "t"
	a, b := r.recovered("a"), r.recovered("b")
	shop.Send = []string{"a"}
	r.clients.Users.Replace([]access.User{shop})
	r.want(r.post(a+"send/2", frame(link.Request{}, "in time")), http.StatusOK, "")
	r.want(r.post(b+"send/2", frame(link.Request{}, "late")), http.StatusForbidden, "users.shop.send")
	if got := r.bodies("b"); got != nil {
		t.Errorf("%q arrived", got)
	}
}
