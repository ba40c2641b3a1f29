package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func ask(path, etag string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	Handler().ServeHTTP(answer, request)
	return answer
}

func TestEveryFileIsServedWithItsTypeUnderThePolicy(t *testing.T) {
	imports := regexp.MustCompile(`(?m)^import .* from '(.*)';$`)
	err := fs.WalkDir(web, "web", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		at := strings.Replace(name, "web", "/console", 1)
		if entry.Name() == "index.html" {
			at = "/"
		}
		answer := ask(at, "")
		if header := answer.Header(); answer.Code != http.StatusOK || header.Get("Content-Type") == "" ||
			!strings.Contains(header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s: %d, %v", at, answer.Code, header)
		}
		if again := ask(at, answer.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s is sent again, with %d", at, again.Code)
		}
		for _, match := range imports.FindAllStringSubmatch(answer.Body.String(), -1) {
			if !strings.HasPrefix(match[1], ".") || ask(path.Join(path.Dir(at), match[1]), "").Code != http.StatusOK {
				t.Errorf("%s imports %s, which is not one of the console's files", at, match[1])
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOtherPathsGetTheErrorOfTheAPI(t *testing.T) {
	for _, at := range []string{"/console/", "/console/css", "/console/index.html", "/console/../console.go", "/console/none.js", "/main.js"} {
		if answer := ask(at, ""); answer.Code != http.StatusNotFound || !strings.HasPrefix(answer.Body.String(), `{"error":`) {
			t.Errorf("%s: %d %s", at, answer.Code, answer.Body)
		}
	}
}
