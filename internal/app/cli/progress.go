package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"github.com/ferry/ferry/internal/engine"
)

// lineEvery is how often progress is told where there is no terminal.
const lineEvery = 5 * time.Second

// progress shows how far --until-empty has come. The log is written through it,
// so that a line does not run into the bar.
type progress struct {
	out   io.Writer
	shown bool
	// bar is nil unless progress is shown on a terminal.
	bar *progressbar.ProgressBar
	// before is the journal's books when this run began.
	before          engine.Books
	began, lastLine time.Time
	// expected is the total as of when the backlog last changed.
	backlog, expected int64
}

func newProgress(out io.Writer, shown bool) *progress {
	p := &progress{out: out, shown: shown, began: time.Now(), lastLine: time.Now()}
	if shown && isTerminal(out) {
		p.bar = progressbar.NewOptions64(1,
			progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(20), progressbar.OptionShowCount(),
			progressbar.OptionShowIts(), progressbar.OptionSetItsString("msg"))
	}
	return p
}

func (p *progress) Write(line []byte) (int, error) {
	p.end()
	return p.out.Write(line)
}

// end takes the bar off the screen, until the next update.
func (p *progress) end() {
	if p.bar != nil {
		_ = p.bar.Clear() // a terminal that has gone must not stop the bridge
	}
}

// settled counts the messages that this run has finished with.
func (p *progress) settled(s engine.Status) int64 {
	return max(0, (s.Received-s.Pending)-(p.before.Received-p.before.Pending))
}

func (p *progress) rate(s engine.Status) string {
	return humanize.Comma(int64(float64(p.settled(s))/max(time.Since(p.began), time.Millisecond).Seconds())) + "/s"
}

// total allows for the backlog's age: it is asked for only now and then, so what
// has been taken since is in it still.
func (p *progress) total(s engine.Status) int64 {
	if s.SourceBacklog != p.backlog {
		p.backlog, p.expected = s.SourceBacklog, p.settled(s)+s.Pending+s.SourceBacklog
	}
	return max(p.expected, p.settled(s)+s.Pending)
}

func (p *progress) update(s engine.Status) {
	done, total := p.settled(s), p.total(s)
	switch {
	case p.bar != nil:
		// A bar that has once been full is never drawn again.
		p.bar.ChangeMax64(max(total, done+1))
		p.bar.Describe(string(s.State))
		_ = p.bar.Set64(done)
	case p.shown && time.Since(p.lastLine) >= lineEvery:
		p.lastLine = time.Now()
		fmt.Fprintf(p.out, "%s: %s of about %s, %s\n", s.State, humanize.Comma(done), counted(total, "message"), p.rate(s))
	}
}

// summary gives this run's part of the books.
func (p *progress) summary(s engine.Status) string {
	b := p.before
	run := engine.Books{
		Received: s.Received - b.Received, Forwarded: s.Forwarded - b.Forwarded, Filtered: s.Filtered - b.Filtered,
		Looped: s.Looped - b.Looped, Expired: s.Expired - b.Expired, DeadLettered: s.DeadLettered - b.DeadLettered,
		Unconfirmed: s.Unconfirmed - b.Unconfirmed, Pending: s.Pending,
	}
	text := booksText(run)
	if b.Pending > 0 {
		text = fmt.Sprintf("%s pending from before, %s", humanize.Comma(b.Pending), text)
	}
	return fmt.Sprintf("%s; %s in %s (%s)", text, s.QoS, time.Since(p.began).Round(10*time.Millisecond), p.rate(s))
}

// booksText leaves out the rarer fates that no message has met.
func booksText(b engine.Books) string {
	text := fmt.Sprintf("%s received, %s forwarded", humanize.Comma(b.Received), humanize.Comma(b.Forwarded))
	add := func(n int64, fate string) {
		if n != 0 {
			text += ", " + humanize.Comma(n) + " " + fate
		}
	}
	add(b.Filtered, "filtered")
	add(b.Looped, "looped")
	add(b.Expired, "expired")
	add(b.DeadLettered, "dead-lettered")
	add(b.Unconfirmed, "unconfirmed")
	return text + ", " + humanize.Comma(b.Pending) + " pending"
}
