package rabbitmq

import (
	"math"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters/message"
)

// The library drops its connection at a table beyond these, so Ferry writes none.
const (
	maxNesting  = 32
	maxElements = 8192
)

// toField gives the nearest that a table can hold to v, which lies depth levels
// below the headers.
func toField(v message.Value, depth int) any {
	switch v := v.(type) {
	case message.String:
		return string(v)
	case message.Untyped:
		return string(v)
	case message.Bytes:
		return []byte(v)
	case message.Bool:
		return bool(v)
	case message.Int8:
		return int8(v)
	case message.Int16:
		return int16(v)
	case message.Int32:
		return int32(v)
	case message.Int64:
		return int64(v)
	case message.Uint8:
		return uint8(v)
	case message.Uint16:
		return uint16(v)
	case message.Uint32:
		return uint32(v)
	case message.Float32:
		return finite(float32(v), v)
	case message.Float64:
		return finite(float64(v), v)
	case message.Time:
		return time.Unix(time.Time(v).Unix(), 0)
	case message.Decimal:
		return amqp.Decimal{Scale: v.Scale, Value: v.Digits}
	case message.List:
		if depth >= maxNesting || len(v) > maxElements {
			return nil
		}
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = toField(item, depth+1)
		}
		return list
	case message.Map:
		if depth >= maxNesting || len(v) > maxElements {
			return nil
		}
		return toTable(v, depth+1)
	}
	return nil
}

// finite gives NaN and the infinities as text: RabbitMQ 3.10 cannot parse them.
func finite[F float32 | float64](f F, v message.Value) any {
	if math.IsNaN(float64(f)) || math.IsInf(float64(f), 0) {
		return message.Text(v)
	}
	return f
}

// toTable keeps the first of a repeated name, and no name that is too long.
func toTable(m message.Map, depth int) amqp.Table {
	table := make(amqp.Table, len(m))
	for _, p := range m {
		if _, repeated := table[p.Name]; !repeated && len(p.Name) <= maxShort {
			table[p.Name] = toField(p.Value, depth)
		}
	}
	return table
}

func fromField(field any) message.Value {
	switch v := field.(type) {
	case string:
		return message.String(v)
	case []byte:
		return message.Bytes(v)
	case bool:
		return message.Bool(v)
	case int8:
		return message.Int8(v)
	case int16:
		return message.Int16(v)
	case int32:
		return message.Int32(v)
	case int64:
		return message.Int64(v)
	case uint8:
		return message.Uint8(v)
	case uint16:
		return message.Uint16(v)
	case uint32:
		return message.Uint32(v)
	case float32:
		return message.Float32(v)
	case float64:
		return message.Float64(v)
	case time.Time:
		return message.Time(v.UTC())
	case amqp.Decimal:
		return message.Decimal{Scale: v.Scale, Digits: v.Value}
	case []any:
		list := make(message.List, len(v))
		for i, item := range v {
			list[i] = fromField(item)
		}
		return list
	case amqp.Table:
		return fromTable(v)
	}
	return nil
}

// fromTable sorts by name. The library forgets the order, and a redelivery must
// equal the first delivery.
func fromTable(table amqp.Table, except ...string) (m message.Map) {
	for name, field := range table {
		if !slices.Contains(except, name) {
			m = append(m, message.Property{Name: name, Value: fromField(field)})
		}
	}
	slices.SortFunc(m, func(a, b message.Property) int { return strings.Compare(a.Name, b.Name) })
	return m
}

// fieldSize is the bytes that a field takes on the wire.
func fieldSize(field any) int {
	const kind, length = 1, 4
	switch v := field.(type) {
	case nil:
		return kind
	case bool, int8, uint8:
		return kind + 1
	case int16, uint16:
		return kind + 2
	case int32, uint32, float32:
		return kind + 4
	case amqp.Decimal:
		return kind + 5
	case string:
		return kind + length + len(v)
	case []byte:
		return kind + length + len(v)
	case []any:
		size := kind + length
		for _, item := range v {
			size += fieldSize(item)
		}
		return size
	case amqp.Table:
		size := kind + length
		for name, item := range v {
			size += 1 + len(name) + fieldSize(item)
		}
		return size
	}
	return kind + 8
}
