package msgjson_test

import (
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/msgjson"
)

func TestABodyThatIsJSONIsTakenAsWritten(t *testing.T) {
	for _, body := range []string{`{"b": 1.10,  "a": "\u00e9 <", "a": 12345678901234567890}`, `[1, {}]`, `-5e3`, `true`} {
		m, err := msgjson.Decode([]byte(`{"id": "", "body" :`+"\n "+body+` , "type": "t"}`), time.Time{})
		if err != nil || string(m.Body) != body || m.BodyKind != message.TextBody || m.ContentType != "application/json" || m.Type != "t" {
			t.Errorf("%s gives %+v and %v", body, m, err)
		}
	}
	for text, want := range map[string][2]string{
		`{"content_type": "application/ld+json", "body": {}}`: {"{}", "application/ld+json"},
		`{"body": "{}"}`: {"{}", ""},
		`{"body": null}`: {"", ""},
	} {
		if m, err := msgjson.Decode([]byte(text), time.Time{}); err != nil || [2]string{string(m.Body), m.ContentType} != want {
			t.Errorf("%s gives %+v and %v", text, m, err)
		}
	}
}
