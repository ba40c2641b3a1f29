package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// safe escapes whatever in text could move the cursor, or drive the terminal.
func safe(text string) string {
	var b strings.Builder
	for _, r := range text {
		if isUnsafe(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// safeJSON is safe for JSON, whose encoder has escaped only the ASCII controls.
func safeJSON(text []byte) []byte {
	b := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if r >= ' ' && isUnsafe(r) {
			b = fmt.Appendf(b, `\u%04x`, r)
		} else {
			b = utf8.AppendRune(b, r)
		}
	}
	return b
}

func isUnsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// oneLine joins the lines of an error that has several causes.
func oneLine(text string) string { return strings.ReplaceAll(text, "\n", "; ") }

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func roughly(d time.Duration) string { return max(0, d).Round(time.Second).String() }

func jsonFlag(cmd *cobra.Command) { cmd.Flags().Bool("json", false, "print JSON") }

// show prints one value, as render writes it or, with --json, as JSON.
func show[T any](cmd *cobra.Command, value T, render func(io.Writer, T)) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	if !isOn(cmd, "json") {
		render(out, value)
		return out.Flush()
	}
	text, err := encodeJSON(value, "  ")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s\n", text)
	return out.Flush()
}

func encodeJSON(value any, indent string) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return safeJSON(bytes.TrimSpace(b.Bytes())), err
}
