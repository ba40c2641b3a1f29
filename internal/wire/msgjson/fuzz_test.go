package msgjson_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/fuzzing"
	"github.com/ferry/ferry/internal/wire/msgjson"
)

func FuzzMessageJSON(f *testing.F) {
	f.Add([]byte(`{"body": "3 pears", "id": "1", "priority": 7, "persistent": false, "ttl": "1h"}`))
	f.Add([]byte(`{"body_base64": "AAE=", "key": "", "timestamp": "2026-01-02T12:00:00+01:00", "delay": "5s"}`))
	f.Add([]byte(`{"body": "", "properties": {"a": [1, 2.5e3, null, true], "b": {"c": "\u00e9"}}}`))
	f.Add([]byte(`{"body": "", "timestamp": "0000-01-01T00:00:00+01:00"}`))
	f.Add([]byte(`{"body": "", "expires": "9999-12-31T23:59:59-01:00"}`))
	now := time.Unix(1e9, 0)
	f.Fuzz(func(t *testing.T, data []byte) {
		var m message.Message
		var err error
		if fuzzing.Within(t, 1000*len(data), func() { m, err = msgjson.Decode(data, now) }); err != nil {
			return
		}
		written := msgjson.Encode(&m, "", now)
		if !json.Valid(data) || !json.Valid(written) {
			t.Fatalf("either the input or %s is not JSON", written)
		}
		again, err := msgjson.Decode(written, now)
		if rewritten := msgjson.Encode(&again, "", now); err != nil || !bytes.Equal(rewritten, written) {
			t.Fatalf("%s reads back as %s, %v", written, rewritten, err)
		}
	})
}
