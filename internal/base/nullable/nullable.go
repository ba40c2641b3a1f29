// Package nullable writes a figure that is not known as null in JSON, though its Go type
// has only 0 for that. A field's tag `nullif:"Flag"` names the bool that says so. On an
// embedded struct, the tag covers all its fields.
package nullable

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
)

// Flags gives the flag of each field that can be null, by its name in JSON.
func Flags(t reflect.Type) map[string]string {
	flags := map[string]string{}
	addFlags(flags, t, "")
	return flags
}

func addFlags(flags map[string]string, t reflect.Type, inherited string) {
	for field := range t.Fields() {
		flag, own := field.Tag.Lookup("nullif")
		if !own {
			flag = inherited
		}
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			addFlags(flags, field.Type, flag)
		case flag != "":
			flags[name] = flag
		}
	}
}

// Marshal is for a struct's MarshalJSON, which passes itself as a type without that method.
// anyFlag saves the search for flags where none is set.
func Marshal(value any, anyFlag bool) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // that is the outer encoder's choice
	if err := encoder.Encode(value); err != nil || !anyFlag {
		return text.Bytes(), err
	}
	v := reflect.ValueOf(value)
	flags, decoder, copied := Flags(v.Type()), json.NewDecoder(bytes.NewReader(text.Bytes())), 0
	var out []byte
	_, err := decoder.Token() // the opening brace
	for err == nil && decoder.More() {
		key, _ := decoder.Token() // Decode reports a failure
		var field json.RawMessage
		err = decoder.Decode(&field)
		if name, _ := key.(string); flags[name] != "" && v.FieldByName(flags[name]).Bool() {
			end := int(decoder.InputOffset())
			out, copied = append(append(out, text.Bytes()[copied:end-len(field)]...), "null"...), end
		}
	}
	return append(out, text.Bytes()[copied:]...), err
}
