package kit

import (
	"errors"
	"fmt"

	"github.com/ferry/ferry/adapters"
)

// Params reads an endpoint's parameters and gathers the mistakes, so that all are reported at once.
type Params struct {
	Endpoint adapters.Endpoint
	// Err joins the mistakes so far.
	Err error
}

// Given says whether the endpoint has a parameter, even an empty one.
func (p *Params) Given(name string) bool {
	_, given := p.Endpoint.Params[name]
	return given
}

// Flag reads a parameter that is true or false. One that is missing or wrong is false.
func (p *Params) Flag(name string) bool {
	set, err := p.Endpoint.Flag(name)
	p.Add(err)
	return set
}

// Add notes each mistake that is not nil.
func (p *Params) Add(mistakes ...error) { p.Err = errors.Join(p.Err, errors.Join(mistakes...)) }

// Refuse notes a mistake if wrong is true.
func (p *Params) Refuse(wrong bool, format string, args ...any) {
	if wrong {
		p.Add(fmt.Errorf(format, args...))
	}
}
