package jms

import (
	"testing"

	"github.com/ferry/ferry/adapters/message"
)

func TestTextIsToldFromBytes(t *testing.T) {
	for _, c := range []struct {
		contentType, encoding, body string
		want                        bool
	}{
		{"application/json", "", "{}", true},
		{"Application/JSON; charset=UTF-8", "", "{}", true},
		{"application/cloudevents+json", "", "{}", true},
		{"application/soap+xml", "", "<a/>", true},
		{"text/csv", "", "", true},
		{"application/json", "utf-8", "{}", true},
		{"application/json", "gzip", "{}", false},
		{"text/plain", "", "\xff", false},
		{"text/plain; charset=utf-16le", "", "a\x00", false},
		{"application/octet-stream", "", "{}", false},
		{"", "", "größe\t😀\r\n", true},
		{"", "", "\n{}", true},
		{"", "base64", "e30=", false},
		{"", "", "", false},
		{"", "", "\x00\x00\x00\x00\x01Avro", false},
		{"", "", "\n$123e4567-e89b-12d3-a456-426614174000", false},
	} {
		m := message.Message{ContentType: c.contentType, Body: []byte(c.body)}
		if c.encoding != "" {
			m.Properties = message.Map{{Name: "Content-Encoding", Value: message.Untyped(c.encoding)}}
		}
		if LooksLikeText(&m) != c.want {
			t.Errorf("%+v", c)
		}
		if KeepBytes(&m); LooksLikeText(&m) {
			t.Errorf("%+v is not kept as bytes", c)
		}
	}
}
