package amqp

import (
	"reflect"
	"strings"
)

// Composite is a pointer to one of the structs in frames.go, whose fields stand in the order of the
// specification. A zero field is left out unless it is tagged required, so one whose zero
// means something else than its absence is a pointer.
type Composite interface{ isComposite() }

// composite marks a struct. As its first field it takes no room.
type composite struct{}

func (composite) isComposite() {}

type layout struct {
	code   uint64
	name   string
	shape  reflect.Type
	fields []reflect.StructField
	// required is how many fields there are up to the last that is.
	required int
}

// layouts are found by a pointer's type, by a descriptor's code and by its symbol.
var layouts = map[any]*layout{}

func describe[T any](code uint64, name string) {
	l := &layout{code: code, name: name, shape: reflect.TypeFor[T]()}
	for i := 1; i < l.shape.NumField(); i++ {
		if l.fields = append(l.fields, l.shape.Field(i)); isRequired(l.shape.Field(i)) {
			l.required = i
		}
	}
	layouts[reflect.TypeFor[*T]()], layouts[code], layouts[Symbol("amqp:"+name+":list")] = l, l, l
}

func isRequired(f reflect.StructField) bool { return f.Tag != "" }

// Name is what the specification calls a composite.
func Name(c Composite) string { return layouts[reflect.TypeOf(c)].name }

func appendComposite(b []byte, c Composite) []byte {
	l, v := layouts[reflect.TypeOf(c)], reflect.ValueOf(c).Elem()
	count := len(l.fields)
	for count > l.required && v.Field(count).IsZero() {
		count--
	}
	return appendCompound(appendValue(append(b, codeDescribed), l.code), codeList, count, func(b []byte) []byte {
		for i := range count {
			switch field := v.Field(i + 1); {
			case field.IsZero() && !isRequired(l.fields[i]):
				b = append(b, codeNull)
			case field.Kind() == reflect.Pointer && field.Elem().Kind() != reflect.Struct:
				b = appendValue(b, field.Elem().Interface())
			default:
				b = appendValue(b, field.Interface())
			}
		}
		return b
	})
}

// compose gives the composite that a value stands for, or nil if it is of no known kind.
func compose(v any) (Composite, error) {
	described, _ := v.(Described)
	var l *layout
	switch descriptor := described.Descriptor.(type) {
	case uint64, Symbol:
		l = layouts[descriptor]
	}
	if l == nil {
		return nil, nil
	}
	items, isList := described.Value.(List)
	if !isList {
		return nil, Errorf(DecodeError, "%s is not a list", l.name)
	}
	c := reflect.New(l.shape)
	for i, f := range l.fields {
		if i >= len(items) || items[i] == nil {
			if isRequired(f) {
				return nil, Errorf(DecodeError, "%s lacks its %s", l.name, strings.ToLower(f.Name))
			}
			continue
		}
		fits, err := set(c.Elem().Field(i+1), items[i])
		if err != nil {
			return nil, err
		}
		if !fits {
			return nil, Errorf(DecodeError, "the %s of %s has the wrong type", strings.ToLower(f.Name), l.name)
		}
	}
	return c.Interface().(Composite), nil
}

func set(field reflect.Value, item any) (fits bool, err error) {
	if symbol, is := item.(Symbol); is && field.Type() == reflect.TypeFor[Symbols]() {
		item = Symbols{symbol} // a field of several may have just one
	}
	if c, err := compose(item); err != nil {
		return false, err
	} else if c != nil {
		item = c
	}
	v := reflect.ValueOf(item)
	if field.Type() == reflect.PointerTo(v.Type()) {
		field.Set(reflect.New(v.Type()))
		field = field.Elem()
	}
	if fits = v.Type().AssignableTo(field.Type()); fits {
		field.Set(v)
	}
	return fits, nil
}
