package jsonbody

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var keys = rapid.SampledFrom([]string{"a", "b", "0", "1", "99999999999999999999", "@type", "$ref", ":x", "a-b", "größe", "x/y", "@this"})

func document(depth int) *rapid.Generator[any] {
	scalar := rapid.SampledFrom([]any{nil, true, "", `te"xt: {[,\`, json.Number("123456789012345678901234567890"), json.Number("1.50")})
	if depth == 0 {
		return scalar
	}
	return rapid.OneOf(scalar, rapid.MapOfN(keys, document(depth-1), 0, 5).AsAny(),
		rapid.Map(rapid.SliceOfN(document(depth-1), 0, 3), func(items []any) any { return append([]any{}, items...) }))
}

func decode(t *rapid.T, text []byte) (v any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&v) != nil || Check(text) != nil {
		t.Fatalf("%s is not JSON", text)
	}
	return v
}

// change is the model of Set, and with a nil value of Remove. It is false where Set must refuse.
func change(v any, path []string, value any) (_ any, ok bool) {
	if len(path) == 0 {
		return value, true
	}
	if v == nil && value != nil {
		v = map[string]any{}
	}
	switch v := v.(type) {
	case map[string]any:
		if _, has := v[path[0]]; value == nil && (!has || len(path) == 1) {
			delete(v, path[0])
			return v, true
		}
		v[path[0]], ok = change(v[path[0]], path[1:], value)
		return v, ok
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil && i < len(v) {
			if value == nil && len(path) == 1 {
				return slices.Delete(v, i, i+1), true
			}
			v[i], ok = change(v[i], path[1:], value)
			return v, ok
		}
	}
	return v, value == nil
}

func TestSetAndRemoveChangeWhatThePathNamesAndNothingElse(t *testing.T) {
	body := document(3)
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			text, _ := json.MarshalIndent(body.Draw(t, "body"), "", rapid.SampledFrom([]string{"", "\t"}).Draw(t, "indent"))
			parts, before := rapid.SliceOfN(keys, 1, 3).Draw(t, "path"), string(text)
			path, err := ParsePath(strings.Join(parts, "."))
			if err != nil {
				t.Fatal(err)
			}
			got, err := path.Set(text, `"new"`)
			if want, ok := change(decode(t, text), parts, "new"); ok != (err == nil) || ok && !reflect.DeepEqual(decode(t, got), want) {
				t.Fatalf("set %q in %s: %s, %v", parts, text, got, err)
			}
			got, err = path.Remove(text)
			if want, _ := change(decode(t, text), parts, nil); err != nil || !reflect.DeepEqual(decode(t, got), want) || string(text) != before {
				t.Fatalf("remove %q from %s: %s, %v", parts, text, got, err)
			}
		}
	})
}

func TestTheRestStaysByteForByte(t *testing.T) {
	const body = " {\"z\" : 1.50,\n \"c\": {\"em\\u0061il\": \"a\", \"id\": 12345678901234567890123, \"email\" :\"b\"}, \"c\": {\"email\": 1}, \"a\":[ 1, 2 ]}\n"
	email, _ := ParsePath("c.email")
	if got, _ := email.Remove([]byte(body)); string(got) != " {\"z\" : 1.50,\n \"c\": {\"id\": 12345678901234567890123}, \"c\": {}, \"a\":[ 1, 2 ]}\n" {
		t.Errorf("got %q", got)
	}
	for path, want := range map[string]string{"a.1": strings.Replace(body, "2 ]", "7 ]", 1), "n": strings.Replace(body, " ]}", ` ],"n":7}`, 1)} {
		p, _ := ParsePath(path)
		if got, _ := p.Set([]byte(body), "7"); string(got) != want {
			t.Errorf("%s: got %q", path, got)
		}
	}
}

func TestDepthHasALimit(t *testing.T) {
	nested := func(n int) []byte {
		return []byte(strings.Repeat("[", n) + `"\"` + strings.Repeat("[", maxDepth) + `"` + strings.Repeat("]", n))
	}
	if err := Check(nested(maxDepth)); err != nil {
		t.Error(err)
	}
	for _, n := range []int{maxDepth + 1, 10 << 20} {
		if err := Check(nested(n)); err == nil || !strings.Contains(err.Error(), "deep") {
			t.Errorf("%d deep: %v", n, err)
		}
	}
}
