package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMaskingHidesASecretAndUnmaskingRestoresIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := "hush" + rapid.String().Draw(t, "secret")
		end := rapid.SampledFrom([]func(host string) any{
			func(host string) any { return "amqp://ann:" + escape(secret) + "@" + host + "?queue=q" },
			func(host string) any { return "nats://" + escape(secret) + "@" + host },
			func(host string) any {
				return map[string]any{"url": "amqp://ann:" + escape(secret) + "@" + host + "/v"}
			},
			func(host string) any {
				return map[string]any{"url": "amqp://" + host, "user": "ann", "password": secret}
			},
			func(host string) any { return map[string]any{"url": "nats://" + host, "user": secret} },
			func(host string) any { return map[string]any{"provider": host, "token": secret} },
		}).Draw(t, "end")
		stored := Definition{"source": "queue:a@b", "target": end("here")}
		shown := stored.Masked()
		if text := fmt.Sprint(shown); strings.Contains(text, "hush") {
			t.Fatal(text)
		}
		if back, err := shown.Unmasked(stored); err != nil || !reflect.DeepEqual(back, stored) {
			t.Fatalf("%v came back as %v, %v", stored, back, err)
		}
		if moved, err := (Definition{"target": end("elsewhere")}).Masked().Unmasked(stored); err == nil {
			t.Fatalf("the secret went to %v", moved)
		}
	})
}
