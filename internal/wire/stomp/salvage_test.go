package stomp

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

const lastReceipt = "RECEIPT\nreceipt-id:TAG1\n\n\x00\n"

func guide(nudge func()) *Guide {
	return &Guide{Tag: []byte("TAG"), Vital: func(name string) bool { return name == "ack" }, Nudge: nudge}
}

func TestSalvageKeepsInStepWithActiveMQ(t *testing.T) {
	limits := Limits{Headers: 6, HeaderBytes: 120, Body: 40}
	pieces := []string{"a", "\x00", "\n", "\x00\n", "\x00\nMESSAGE\n", "\x00\nERROR\n", "\x00\nRECEIPT\nreceipt-id:1\n\n"}
	rapid.Check(t, func(t *rapid.T) {
		var stream strings.Builder
		var bodies []string
		var damaged []bool
		for i := range rapid.IntRange(1, 5).Draw(t, "frames") {
			body := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8).Draw(t, "body"), "")
			headers := rapid.SliceOfN(rapid.SampledFrom([]string{"a:b\n", "a:b\n", "no colon\n", "no colon\n\nMESSAGE\n", "long:" + strings.Repeat("x", 120) + "\n"}), 0, 7).Draw(t, "headers")
			// Any but the true length is a text's property.
			above := strconv.Itoa(len(body) + rapid.IntRange(1, 100).Draw(t, "above"))
			if length := rapid.SampledFrom([]string{"", strconv.Itoa(len(body)), "many", above, "9999999999"}).Draw(t, "length"); length != "" {
				headers = append(headers, ContentLength+":"+length+"\n")
			}
			head := strings.Join(headers, "") + "ack:TAG" + strconv.Itoa(i) + "\n"
			fmt.Fprintf(&stream, "MESSAGE\n%s\n%s\x00\n%s", head, body, strings.Repeat("\n", i%2))
			bodies = append(bodies, body)
			damaged = append(damaged, len(body) > limits.Body || len(head) > limits.HeaderBytes || len(headers) >= limits.Headers || strings.Contains(head, "no colon"))
		}
		var in io.Reader = strings.NewReader(stream.String() + lastReceipt)
		if rapid.Bool().Draw(t, "by the byte") {
			in = iotest.OneByteReader(in)
		}
		r, g := NewReaderSize(in, limits, rapid.SampledFrom([]int{16, 4096}).Draw(t, "buffer")), guide(func() {})
		for i, body := range bodies {
			f, err := r.Salvage(g)
			if err != nil || f.Get("ack") != "TAG"+strconv.Itoa(i) || (f.Damage != "") != damaged[i] || !damaged[i] && string(f.Body) != body {
				t.Fatalf("frame %d of %q is %+v (%v)", i, stream.String(), f, err)
			}
		}
		if f, err := r.Salvage(g); err != nil || f.Command != "RECEIPT" {
			t.Fatalf("the receipt is %+v (%v)", f, err)
		}
		if _, err := r.Salvage(g); err != io.EOF { //nolint:errorlint // it is promised bare
			t.Fatalf("at the end: %v", err)
		}
	})
}

func TestSalvageGivesNoTextBeforeItsEndIsCertain(t *testing.T) {
	for _, head := range []string{"", "content-length:500\n"} {
		in, out := io.Pipe()
		rest := make(chan string, 2)
		rest <- "b\x00\n"
		rest <- lastReceipt
		go fmt.Fprintf(out, "MESSAGE\nack:TAG\n%s\na\x00\n", head)
		f, err := NewReader(in, Limits{Headers: 6, HeaderBytes: 120, Body: 40}).Salvage(guide(func() { _, _ = io.WriteString(out, <-rest) }))
		if close(rest); err != nil || string(f.Body) != "a\x00\nb" {
			t.Errorf("with %q it gives %+v (%v)", head, f, err)
		}
		_ = in.Close()
	}
}

func TestSalvageGivesAnErrorInPlaceOfTheTextBeforeIt(t *testing.T) {
	r := NewReader(strings.NewReader("MESSAGE\nack:TAG\n\na\x00\nERROR\nmessage:no\n\n\x00\n"), Limits{Headers: 6, HeaderBytes: 120, Body: 40})
	if f, err := r.Salvage(guide(func() {})); err != nil || f.Command != "ERROR" || f.Get("message") != "no" {
		t.Errorf("got %+v (%v)", f, err)
	}
}
