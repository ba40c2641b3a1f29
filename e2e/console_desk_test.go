//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// desk is one instance and one tab, which the cases of a test use in turn, since a
// browser is slow to start. The tab reaches the instance through a front.
type desk struct {
	*tab
	f   *ferry
	url string

	mu sync.Mutex // guards the map
	// detours take the place of the instance for the requests whose paths end in their keys.
	detours map[string]func(http.ResponseWriter, *http.Request) (goesOn bool)
}

func newDesk(t *testing.T, f *ferry) *desk {
	d := &desk{f: f, detours: map[string]func(http.ResponseWriter, *http.Request) bool{}}
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.address})
	forward.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
	must(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		detour := d.detours[r.URL.Path[strings.LastIndex(r.URL.Path, "/"):]]
		d.mu.Unlock()
		if detour == nil || detour(w, r) {
			forward.ServeHTTP(w, r)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	d.url = "http://" + listener.Addr().String() + "/"
	d.tab = openTab(t, d.url)
	d.see("main", "")
	return d
}

// run begins a case at a place in the console, such as "queues/in".
func (d *desk) run(name, place string, body func(t *testing.T)) {
	outer := d.t
	outer.Run(name, func(t *testing.T) {
		d.t, d.f.t = t, t
		defer func() {
			if t.Failed() {
				text, _ := evaluate[string](d.tab, "document.body.innerText")
				t.Logf("the page says:\n%s", text)
			}
			d.t, d.f.t = outer, outer
		}()
		d.open(place)
		body(t)
	})
}

// open waits until the page at a place has been drawn afresh.
func (d *desk) open(place string) {
	d.t.Helper()
	d.poll()
	d.holds(`(place) => {
		document.querySelector('.toast button')?.click();
		window.left = document.querySelector('main:not(.login)');
		if (location.hash === '#/' + place) dispatchEvent(new Event('hashchange'));
		else location.hash = '#/' + place;
	}`, place)
	d.await("a new page", `() => !window.left?.isConnected && !document.querySelector('dialog')`)
}

func (d *desk) back() {
	d.t.Helper()
	d.holds(`() => { window.left = document.querySelector('main'); history.back(); }`)
	d.await("the page before", `() => !window.left.isConnected`)
}

func (d *desk) detour(end string, handle func(http.ResponseWriter, *http.Request) bool) (undo func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.detours[end] = handle
	undo = func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.detours, end)
	}
	d.t.Cleanup(undo)
	return undo
}

// hold has the requests whose paths have this end wait, until they are released.
func (d *desk) hold(end string) (release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	d.t.Cleanup(release)
	d.detour(end, func(http.ResponseWriter, *http.Request) bool {
		<-released
		return true
	})
	return release
}

// refuse answers the requests whose paths have this end as a proxy does in an outage.
func (d *desk) refuse(end string) (mend func()) {
	return d.detour(end, func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusBadGateway)
		return false
	})
}

// call is a request by someone else than the console's user. It must succeed.
func (d *desk) call(method, path, body string) string {
	d.t.Helper()
	request, err := http.NewRequestWithContext(d.t.Context(), method, "http://"+d.f.address+"/v1/"+path, strings.NewReader(body))
	must(d.t, err)
	response, err := client.Do(request)
	must(d.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		d.t.Fatalf("%s %s: %s: %s %v", method, path, response.Status, answer, err)
	}
	if method != http.MethodGet {
		d.poll()
	}
	return string(answer)
}

// send gives a destination, such as "queues/in", n messages with the ids and bodies
// NAME-1 to NAME-n, and the properties kind=NAME and n=1 to n.
func (d *desk) send(to, name string, n int) {
	d.t.Helper()
	var messages []map[string]any
	for i := 1; i <= n; i++ {
		id := fmt.Sprintf("%s-%d", name, i)
		messages = append(messages, map[string]any{"id": id, "body": id, "properties": map[string]any{"kind": name, "n": i}})
	}
	body, err := json.Marshal(messages)
	must(d.t, err)
	d.call("POST", to+"/messages", string(body))
}

// poll spares a test the wait for the console's next poll, as looking at a tab does.
func (d *desk) poll() {
	d.t.Helper()
	d.holds(`() => document.dispatchEvent(new Event('visibilitychange'))`)
}

// awaitAnswer waits until the API's answer at a path has these words.
func (d *desk) awaitAnswer(path, words string) {
	d.t.Helper()
	await(d.t, path+" to have "+words, func() bool { return strings.Contains(d.call("GET", path, ""), words) })
	d.poll()
}

// stoppedBridge stores a bridge to queue:spare, and stops it once it has reached its source.
func (d *desk) stoppedBridge(name, source string) {
	d.t.Helper()
	d.call("POST", "bridges", fmt.Sprintf(`{"name": %q, "definition": {"source": %q, "target": "queue:spare"}}`, name, source))
	d.awaitAnswer("bridges/"+name, `"state":"forwarding"`)
	d.call("POST", "bridges/"+name+"/stop", "")
}

// expectBodies wants just these messages in a queue, in this order.
func (d *desk) expectBodies(queue string, want ...string) {
	d.t.Helper()
	var page struct{ Messages []struct{ Body string } }
	must(d.t, json.Unmarshal([]byte(d.call("GET", "queues/"+queue+"/messages", "")), &page))
	var got []string
	for _, m := range page.Messages {
		got = append(got, m.Body)
	}
	if !slices.Equal(got, want) {
		d.t.Errorf("queue %s has %q, want %q", queue, got, want)
	}
}

// expectAnswer wants these words in the API's answer at a path.
func (d *desk) expectAnswer(path string, words ...string) {
	d.t.Helper()
	if answer := d.call("GET", path, ""); !hasAll(answer, words...) {
		d.t.Errorf("%s answers %s, want %q", path, answer, words)
	}
}

// choose takes a dialog's button, or ticks its box.
func (d *desk) choose(label string) {
	d.t.Helper()
	d.focus("dialog :is(button:not([aria-disabled=true]), .check)", label)
	d.do(chromedp.KeyEvent(" "))
}

// search writes in the page's first filter, and does not apply it.
func (d *desk) search(text string) {
	d.t.Helper()
	d.focus(".filter", "")
	d.write(text)
}

func (d *desk) seeValue(selector, value string) {
	d.t.Helper()
	d.await("the value", `(selector, value) => document.querySelector(selector)?.value === value`, selector, value)
}

// seeCell waits for just this text in a table, in the row whose link has the name.
func (d *desk) seeCell(name, column, text string) {
	d.t.Helper()
	d.await("the cell", `(name, column, text) => [...document.querySelectorAll('tr')].some((row) =>
		row.querySelector('a')?.innerText === name && row.querySelector('[data-label="' + column + '"]')?.innerText === text)`, name, column, text)
}

func (d *desk) seeTile(label, figure string) {
	d.t.Helper()
	d.await("the tile", `(label, figure) => [...document.querySelectorAll('.tile')].some((tile) =>
		tile.querySelector('h2').textContent === label && tile.querySelector('.figure').textContent === figure)`, label, figure)
}

func (d *desk) seeRows(n int) {
	d.t.Helper()
	d.await("so many rows", `(n) => document.querySelectorAll('.message').length === Number(n)`, fmt.Sprint(n))
}

// pressInRow opens the row of a message, and takes one of its buttons.
func (d *desk) pressInRow(row, label string) {
	d.t.Helper()
	d.press(row)
	d.focus("details[open] button", label)
	d.do(enter)
}

// doubleClick clicks on a button, and again at the same spot once the page has changed.
func (d *desk) doubleClick(selector, label string, changed func()) {
	d.t.Helper()
	d.focus(selector, label)
	at, err := evaluate[struct{ X, Y float64 }](d.tab, `((box) => ({X: box.right - 12, Y: box.top + 12}))(document.activeElement.getBoundingClientRect())`)
	must(d.t, err)
	d.do(chromedp.MouseClickXY(at.X, at.Y))
	changed()
	if !d.holds(`(x, y) => document.elementFromPoint(x, y).matches('button')`, fmt.Sprint(at.X), fmt.Sprint(at.Y)) {
		d.t.Fatal("no other button has come under the pointer")
	}
	d.do(chromedp.MouseClickXY(at.X, at.Y, chromedp.ClickCount(2)))
}
