package stomp

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

var roomy = Limits{Headers: 100, HeaderBytes: 1 << 20, Body: 1 << 30}

var awkward = rapid.StringOfN(rapid.SampledFrom([]rune("acnr \\:\n\r\x00ö")), 0, 6, -1)

func drawFrame(t *rapid.T) *Frame {
	f := New(rapid.SampledFrom([]string{"SEND", "MESSAGE", "CONNECT"}).Draw(t, "command"))
	for range rapid.IntRange(0, 3).Draw(t, "headers") {
		f.Add(awkward.Draw(t, "name"), awkward.Draw(t, "value"))
	}
	size := rapid.SampledFrom([]int{1, 1, 1, 1, bufferSize / 2, trustedLength}).Draw(t, "repeats")
	f.Body = bytes.Repeat([]byte(awkward.Draw(t, "body")), size)
	if rapid.Bool().Draw(t, "sized") {
		f.Add(ContentLength, strconv.Itoa(len(f.Body)))
	}
	return f
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var wire bytes.Buffer
		w, r := NewWriter(&wire), NewReader(iotest.HalfReader(&wire), roomy)
		w.Version = rapid.SampledFrom([]Version{V10, V11, V12}).Draw(t, "version")
		r.Version = w.Version
		var written []*Frame
		for _, f := range rapid.SliceOfN(rapid.Custom(drawFrame), 1, 4).Draw(t, "frames") {
			if err := w.Write(f); err == nil {
				written = append(written, f)
			} else if w.Version.escaped(f.Command) != "" && !bytes.Contains(f.Body, []byte{0}) {
				t.Fatal(err)
			}
			if rapid.Bool().Draw(t, "beat") {
				_ = w.Beat()
			}
		}
		_ = w.Flush()
		for _, want := range written {
			got, err := r.Read()
			if err != nil || got.Command != want.Command || !bytes.Equal(got.Body, want.Body) ||
				!cmp.Equal(want.Headers, got.Headers, cmpopts.EquateEmpty()) {
				t.Fatalf("wrote %.40q, and read %.40q, %v", want, got, err)
			}
		}
		if _, err := r.Read(); !errors.Is(err, io.EOF) {
			t.Fatalf("at the end: %v", err)
		}
	})
}

func TestJunkGivesFramesWithinTheLimitsOrAnError(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"SEND\n", "\n", "\r\n", "\x00", "a:b\n", ":", `\`, `\c`, "content-length:", "3", "-", "99999999999999999999", "xyz"})
	limits := Limits{Headers: 2, HeaderBytes: 20, Body: 4}
	rapid.Check(t, func(t *rapid.T) {
		r := NewReader(strings.NewReader("SEND\n"+strings.Join(rapid.SliceOf(pieces).Draw(t, "junk"), "")), limits)
		for {
			f, err := r.Read()
			if err != nil {
				if !errors.Is(err, io.EOF) && !strings.Contains(err.Error(), ", at byte ") {
					t.Fatalf("the error does not say where: %v", err)
				}
				return
			}
			if len(f.Headers) > limits.Headers || len(f.Body) > limits.Body {
				t.Fatalf("%q is past the limits", f)
			}
		}
	})
}

func TestFramesAreReadAsEachVersionSpellsThem(t *testing.T) {
	for _, c := range []struct {
		version    Version
		lenient    bool
		wire, want string
	}{
		{V12, false, "\r\n\nSEND\r\na:b\\c\\r\\n\\\\\r\na:second\r\n\r\n\x00", "b:\r\n\\"},
		{V12, false, "CONNECT\na:b\\c:d\n\n\x00", `b\c:d`},
		{V12, true, "MESSAGE\na:C\\c\\temp\\\n\n\x00", `C:\temp\`},
		{V11, false, "SEND\na: b\\n\r\n\n\x00", " b\n\r"},
		{V10, false, "SEND\r\na:b\\n\r\n\r\n\x00", `b\n`},
	} {
		r := NewReader(strings.NewReader(c.wire), roomy)
		r.Version, r.Lenient = c.version, c.lenient
		if f, err := r.Read(); err != nil || f.Get("a") != c.want {
			t.Errorf("%q gives %q, %v; want %q", c.wire, f, err, c.want)
		}
	}
}

func TestBrokenFrameSaysWhereAndWhy(t *testing.T) {
	const atTheLimits = "SEND\na:1234567890123\nb:1234567890123\n\n1234\x00\n"
	for wire, want := range map[string]string{
		"HTTP/1.1 400":                              `it begins "HTTP/", which is no command`,
		strings.Repeat("A", 33):                     "which is no command",
		"SEND\nsecret\n\n\x00":                      "header 1 has no colon",
		"SEND\na:secret\\t\n\n\x00":                 `header 1, "a", has a backslash`,
		"SEND\na:\nb:\nc:\n\n\x00":                  "more than 2 headers",
		"SEND\na:" + strings.Repeat("x", 30) + "\n": "more than 32 bytes",
		"SEND\n\n12345\x00":                         "longer than 4 bytes",
		"SEND\ncontent-length:5\n\n":                "has 5 bytes, and the limit is 4",
		"SEND\ncontent-length:-1\n\n\x00":           "not a number",
		"SEND\ncontent-length:1\n\nab\x00":          "no NUL follows",
		"SEND\ncontent-length:3\n\na":               "unexpected EOF",
	} {
		r := NewReader(strings.NewReader(atTheLimits+wire), Limits{Headers: 2, HeaderBytes: 32, Body: 4})
		if _, err := r.Read(); err != nil {
			t.Fatal(err)
		}
		_, err := r.Read()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") ||
			!strings.Contains(err.Error(), "frame 2, at byte "+strconv.Itoa(len(atTheLimits))) {
			t.Errorf("%q gives %v; want %q", wire, err, want)
		}
	}
}

type endless byte

func (e endless) Read(b []byte) (int, error) {
	for i := range b {
		b[i] = byte(e)
	}
	return len(b), nil
}

func TestMemoryIsBoundedByWhatArrivesAndByTheLimits(t *testing.T) {
	small := Limits{Headers: 10, HeaderBytes: 1 << 16, Body: 1 << 16}
	for _, r := range []*Reader{
		NewReader(strings.NewReader("SEND\ncontent-length:1000000000\n\nshort"), roomy),
		NewReader(io.MultiReader(strings.NewReader("SEND\n"), endless('x')), small),
		NewReader(io.MultiReader(strings.NewReader("SEND\n\n"), endless('x')), small),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := r.Read()
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > 2<<20 {
			t.Errorf("allocated %d bytes, and gave %v", used, err)
		}
	}
}

func TestHeartBeatsAgreeOnTheSlowerSide(t *testing.T) {
	mine := HeartBeat{Send: time.Second, Expect: 2 * time.Second}
	for theirs, want := range map[string]string{"": "0,0", "500, 3000": "3000,2000", "0,10": "1000,0"} {
		if h, err := ParseHeartBeat(theirs); err != nil || mine.Agree(h).String() != want {
			t.Errorf("with %q: %v, %v; want %s", theirs, mine.Agree(h), err, want)
		}
	}
	for _, bad := range []string{"5", "-1,0", "1,2,3", "99999999999,0"} {
		if _, err := ParseHeartBeat(bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func BenchmarkWriteAndRead(b *testing.B) {
	f := New("MESSAGE", "destination", "/queue/orders", "message-id", "ID:host-1-2:3:-1:1:77", "ack", "ID:host-1-2:78",
		"priority", "4", "persistent", "true", "timestamp", "1700000000000", ContentLength, "1024")
	f.Body = make([]byte, 1024)
	var wire bytes.Buffer
	w, r := NewWriter(&wire), NewReader(&wire, roomy)
	b.ReportAllocs()
	for b.Loop() {
		_, _ = w.Write(f), w.Flush()
		if _, err := r.Read(); err != nil {
			b.Fatal(err)
		}
	}
}
