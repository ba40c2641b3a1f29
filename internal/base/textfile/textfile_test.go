package textfile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/base/textfile"
)

func read(t *testing.T, content string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.txt")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return textfile.Read(path)
}

func TestTheByteOrderMarkDecidesTheEncoding(t *testing.T) {
	for content, want := range map[string]string{
		"":                      "",
		"a":                     "a",
		"aü\r\n":                "aü\r\n",
		"\xef\xbb\xbfaü":        "aü",
		"\xff\xfea\x00\xfc\x00": "aü",
		"\xfe\xff\x00a\x00\xfc": "aü",
		"a\xfc":                 "a\xfc",
	} {
		if got, err := read(t, content); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", content, got, err, want)
		}
	}
}

func TestAFilePastTheLimitIsRefusedByName(t *testing.T) {
	largest := strings.Repeat("x", textfile.MaxSize)
	if got, err := read(t, largest); got != largest || err != nil {
		t.Errorf("at the limit: %d bytes, %v", len(got), err)
	}
	if _, err := read(t, largest+"x"); err == nil || !strings.Contains(err.Error(), "file.txt is larger than 4 MiB") {
		t.Errorf("past the limit: %v", err)
	}
}

func TestAMissingFileOrAFolderIsNamed(t *testing.T) {
	dir := t.TempDir()
	if _, err := textfile.Read(filepath.Join(dir, "gone")); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "gone") {
		t.Errorf("a missing file: %v", err)
	}
	if _, err := textfile.Read(dir); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("a folder: %v", err)
	}
}
