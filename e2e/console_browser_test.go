//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferry/ferry/internal/testing/testpeer"
)

var enter = chromedp.KeyEvent(kb.Enter)

// tab is a page in Chromium. It is driven by the keyboard alone, and finds things
// by the words that a user sees.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// openTab fails the test at its end if the page has logged an error.
func openTab(t *testing.T, url string) *tab {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		testpeer.Missing(t, "Chromium")
	}
	// chromedp adds --no-sandbox for root, and for nobody else.
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.StartTimeout(patience), chromedp.WindowSize(1280, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &tab{t, ctx}
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for m, err := range messages {
			if err != nil {
				return
			}
			// The browser also logs each refusal of the API, and each outage.
			ofAPI := m.Source == "network" && strings.Contains(m.URL, "/v1/")
			if m.IsException() || m.Type == chromedp.ConsoleError && !ofAPI {
				t.Errorf("the page logged %s, at %s:%d", m, m.URL, m.Line+1)
			}
		}
	}()
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := evaluate[string](b, "document.body.innerText")
			t.Logf("the page says:\n%s", text)
		}
		closeTab()
		stop()
		<-read
	})
	b.load(chromedp.Navigate(url))
	return b
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, actions...))
}

func evaluate[T any](b *tab, expression string) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](expression))
}

// holds calls a JavaScript function with these arguments.
func (b *tab) holds(function string, args ...string) bool {
	b.t.Helper()
	list, err := json.Marshal(append([]string{}, args...))
	must(b.t, err)
	result, err := evaluate[bool](b, fmt.Sprintf("Boolean((%s)(...%s))", function, list))
	must(b.t, err)
	return result
}

func (b *tab) await(what, function string, args ...string) {
	b.t.Helper()
	await(b.t, fmt.Sprintf("%s %q", what, args), func() bool {
		b.t.Helper()
		if b.holds(function, args...) {
			return true
		}
		time.Sleep(40 * time.Millisecond) // leave the page some of the processor
		return false
	})
}

// load waits for the page that an action brings. Chrome can call it loaded early, and then fails a script that the old page's end cuts short.
func (b *tab) load(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.holds(`() => window.isOld = true`)
	b.do(action)
	await(b.t, "the page to load", func() bool {
		loaded, err := evaluate[bool](b, `!window.isOld && document.readyState === 'complete'`)
		return err == nil && loaded
	})
}

// see waits until one element that the selector finds shows all the words.
func (b *tab) see(selector string, words ...string) {
	b.t.Helper()
	b.await("the page to show", `(selector, ...words) =>
		[...document.querySelectorAll(selector)].some((e) => words.every((word) => e.innerText.includes(word)))`,
		append([]string{selector}, words...)...)
}

func (b *tab) seeNo(selector string) {
	b.t.Helper()
	b.await("the page to lose", `(selector) => !document.querySelector(selector)`, selector)
}

// focus moves to the first of the selector's elements whose text begins with the label.
func (b *tab) focus(selector, label string) {
	b.t.Helper()
	b.await("the focus to reach", `(selector, label) => {
		const found = [...document.querySelectorAll(selector)].find((e) => e.checkVisibility() && e.innerText.trim().startsWith(label));
		const control = found?.control ?? found;
		control?.focus();
		return control === document.activeElement;
	}`, selector, label)
}

// press takes a button, a link or a summary on the page.
func (b *tab) press(label string) {
	b.t.Helper()
	b.seeNo("dialog")
	b.focus("main :is(button, a, summary), .account button", label)
	b.do(enter)
}

// confirm takes a dialog's button, and waits for the words of its success.
func (b *tab) confirm(label, success string) {
	b.t.Helper()
	b.focus("dialog button:not([aria-disabled=true])", label)
	b.do(enter)
	b.see(".toast", success)
	b.seeNo("dialog")
}

// visit goes to a section, and waits for its heading.
func (b *tab) visit(section, heading string) {
	b.t.Helper()
	b.focus(".top nav a", section)
	b.do(enter)
	b.see("[aria-current]", section)
	b.see("h1", heading)
}

// fill writes in the field with this label.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	b.focus("label", label)
	b.write(text)
}

// write replaces the text of the field that has the focus.
func (b *tab) write(text string) {
	b.t.Helper()
	b.holds(`() => document.activeElement.select()`)
	b.do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, input.InsertText, input.InsertTextParams{Text: text})
		return err
	}))
}
