//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

// An order is JSON, with a usual body as its last value.
const (
	orderEmail = `"email":"ada@example.org",`
	orderStart = `{"customer":{` + orderEmail + `"id":7},"ship_to":{"country":"fr"},"note":"`
	orderEnd   = `"}`
)

// BenchmarkTransform sets one property from the body and removes one field, beside a bridge that does neither.
func BenchmarkTransform(b *testing.B) {
	l := newLab(b)
	l.body = func(number int) []byte { return fmt.Append(nil, orderStart, string(body(number)), orderEnd) }
	const steps = `transform: [{set: {properties.region: "{json.ship_to.country}"}}, {remove: [json.customer.email]}]`
	for _, r := range []race{rabbitToStream, streamToStream} {
		r.contenders = []contender{
			reshaping("plain", "target: %q", orderStart),
			reshaping("with a transform", "target: %q, "+steps, strings.Replace(orderStart, orderEmail, "", 1)),
			reshaping("by one route", "routes: {r: {target: %q}}", orderStart),
		}
		part(b, r.name, func(b *testing.B) { l.run(b, r, 1) })
	}
}

// reshaping has a bridge with these keys, whose orders are to arrive with this start.
func reshaping(name, keys, start string) contender {
	return contender{"Ferry, " + name, func(j job) mover {
		r := &j.routes[0]
		read := r.to.read
		r.to.read = func(visit func([]byte)) {
			read(func(order []byte) {
				visit(bytes.TrimSuffix(bytes.TrimPrefix(order, []byte(start)), []byte(orderEnd)))
			})
		}
		return moverOf(runFerry(j.b, j.ferry, fmt.Sprintf("bridges: {b: {source: %q, "+keys+"}}", r.from.url, r.to.url)).process)
	}}
}
