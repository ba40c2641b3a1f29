package stomp

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSalvageKeepsInStepWithActiveMQ(t *testing.T) {
	limits := Limits{Headers: 6, HeaderBytes: 120, Body: 20}
	rapid.Check(t, func(t *rapid.T) {
		var stream strings.Builder
		var bodies []string
		var damaged []bool
		for i := range rapid.IntRange(1, 5).Draw(t, "frames") {
			body := rapid.StringOfN(rapid.RuneFrom([]rune("a\x00\n")), 0, 25, -1).Draw(t, "body") + "z"
			headers := rapid.SliceOfN(rapid.SampledFrom([]string{"a:b\n", "a:b\n", "no colon\n", "long:" + strings.Repeat("x", 120) + "\n"}), 0, 7).Draw(t, "headers")
			// A length that no frame's end lies at is a text's property.
			if length := rapid.SampledFrom([]string{"", strconv.Itoa(len(body)), "many", strconv.Itoa(min(len(body)+1, limits.Body+1))}).Draw(t, "length"); length != "" && (length != "21" || len(body) == 21) {
				headers = append(headers, ContentLength+":"+length+"\n")
			}
			head := strings.Join(headers, "") + "ack:" + strconv.Itoa(i) + "\n"
			fmt.Fprintf(&stream, "MESSAGE\n%s\n%s\x00\n\n", head, body)
			bodies = append(bodies, body)
			damaged = append(damaged, len(body) > limits.Body || len(head) > limits.HeaderBytes || len(headers) >= limits.Headers || strings.Contains(head, "no colon"))
		}
		r := NewReader(strings.NewReader(stream.String()), limits)
		vital := func(name string) bool { return name == "ack" }
		for i, body := range bodies {
			f, err := r.Salvage(vital)
			if err != nil || f.Get("ack") != strconv.Itoa(i) || (f.Damage != "") != damaged[i] || !damaged[i] && string(f.Body) != body {
				t.Fatalf("frame %d of %q is %+v (%v)", i, stream.String(), f, err)
			}
		}
		if _, err := r.Salvage(vital); err != io.EOF { //nolint:errorlint // it is promised bare
			t.Fatalf("at the end: %v", err)
		}
	})
}
