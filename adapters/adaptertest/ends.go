package adaptertest

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// addEndTests adds the tests that are the same for a source and a target.
func (s *suite) addEndTests(caps qos.Caps) {
	s.add("DescribeAgreesWithOpen", caps.Best, func(r *rig) { describeAgreesWithOpen(r, caps) })
	s.add("OpeningCreatesAndLocksNothing", caps.Best, openingCreatesAndLocksNothing)
	s.add("NoErrorShowsThePassword", caps.Best, noErrorShowsThePassword)
	s.add("OpenAndForgetReturnOnASilentLink", caps.Best, openAndForgetReturnOnASilentLink)
	s.add("RecoverReturnsOnASilentLink", caps.Best, recoverReturnsOnASilentLink)
	s.add("CheckFailsOnASilentLink", caps.Best, checkFailsOnASilentLink)
	s.add("CloseReturnsOnASilentLink", caps.Best, func(r *rig) {
		d := connected(r)
		r.proxy.Silence()
		d.disconnect()
	})
	if !s.alwaysExists {
		s.add("MissingEndpointIsNamed", caps.Best, missingEndpointIsNamed)
		s.add("CheckNamesARemovedEndpoint", caps.Best, checkNamesARemovedEndpoint)
	}
}

func connected(r *rig) *driver {
	r.t.Helper()
	d := newDriver(r, r.link)
	d.connect()
	return d
}

func describeAgreesWithOpen(r *rig, opened qos.Caps) {
	described, err := r.role.describe(r.adapter, r.link)
	r.must("Describe", err)
	if r.proxy.Accepted() > 0 {
		r.t.Error("Describe connected")
	}
	// A connection may find an obstacle. But a description that is too modest
	// would refuse a bridge that works.
	if described.Best > opened.Best {
		r.t.Errorf("described as %s, and opened as %s", described.Best, opened.Best)
	}
	if !strings.Contains(described.Name, r.Name) {
		r.t.Errorf("the description %q does not name %q", described.Name, r.Name)
	}
	for _, caps := range []qos.Caps{described, opened} {
		if exact := caps.Best == qos.ExactlyOnce; caps.Name == "" || exact && caps.Means == "" || !exact && caps.Obstacle == "" {
			r.t.Errorf("Caps need a Name, and Means or an Obstacle: %+v", caps)
		}
	}
	r.link.Endpoint.Params["mistyped"] = "1"
	if _, err := r.role.describe(r.adapter, r.link); err == nil || !strings.Contains(err.Error(), "mistyped") {
		r.t.Errorf("Describe must name an unknown parameter; got: %v", err)
	}
}

func openingCreatesAndLocksNothing(r *rig) {
	r.mustOpen(r.link)
	if names := r.bookkeeping(); len(names) > 0 {
		r.t.Errorf("Open created %q", names)
	}
	r.must("Recover beside an end that is only open", newDriver(r, r.link).tryConnect())
}

func noErrorShowsThePassword(r *rig) {
	const password = `p#a: $x"@/%`
	link := r.link
	link.Endpoint.Login = adapters.Login{User: "nobody", Password: adapters.SecretText(password)}
	caps, err := r.role.describe(r.adapter, link)
	shown := fmt.Sprint(caps, err)
	for _, down := range []bool{false, true} {
		if down {
			r.proxy.Down()
		}
		// Side by side, since a broker may pause before it refuses a login.
		forgotten := make(chan error, 1)
		go func() { forgotten <- r.adapter.Forget(r.ctx, link) }()
		// A broker that asks for no login lets this one in.
		e, err := r.open(r.ctx, link)
		if err == nil {
			r.close(e)
			if down {
				r.t.Error("Open succeeded with the broker away")
			}
		}
		shown += fmt.Sprintln(err, <-forgotten)
	}
	for _, form := range []string{
		password, strings.Trim(strconv.Quote(password), `"`), url.QueryEscape(password), url.PathEscape(password),
		url.UserPassword("", password).String(),
	} {
		if strings.Contains(shown, form) {
			r.t.Errorf("the password shows in: %s", shown)
		}
	}
}

func openAndForgetReturnOnASilentLink(r *rig) {
	r.proxy.Silence()
	err := r.briefly("Open", func(ctx context.Context) error {
		_, err := r.open(ctx, r.link)
		return err
	})
	if err == nil {
		r.t.Error("Open succeeded without an answer")
	}
	// It need not fail: an end with no bookkeeping has no cause to connect.
	_ = r.briefly("Forget", func(ctx context.Context) error { return r.adapter.Forget(ctx, r.link) })
}

func recoverReturnsOnASilentLink(r *rig) {
	e := r.mustOpen(r.link)
	r.proxy.Silence()
	err := r.briefly("Recover", func(ctx context.Context) error {
		_, err := e.Recover(ctx, newDriver(r, r.link).stored)
		return err
	})
	if err == nil && r.level == qos.ExactlyOnce {
		r.t.Error("Recover claims to have fenced without an answer")
	}
}

func checkFailsOnASilentLink(r *rig) {
	d := connected(r)
	r.must("Check", r.role.check(r.ctx, d.end))
	r.proxy.Silence()
	if r.briefly("Check", func(ctx context.Context) error { return r.role.check(ctx, d.end) }) == nil {
		r.t.Error("Check succeeded without an answer")
	}
}

func missingEndpointIsNamed(r *rig) {
	r.hook(r.Remove)
	open := func(link adapters.Link) error {
		return r.untilAnswered(func(ctx context.Context) error {
			_, err := r.open(ctx, link)
			return err
		})
	}
	creating := r.newLink()
	creating.Endpoint.Params["create"] = "true"
	if _, err := r.role.describe(r.adapter, creating); err == nil {
		r.must("Open with create=true", open(creating)) // which must leave the creating to Recover
	}
	r.wantNamed("Open", open(r.link))
}

func (d *driver) check() error {
	return d.untilAnswered(func(ctx context.Context) error { return d.role.check(ctx, d.end) })
}

func checkNamesARemovedEndpoint(r *rig) {
	d := connected(r)
	r.hook(r.Remove)
	var err error
	r.eventually(func() string {
		if err = d.check(); err == nil {
			return "Check passes, though the endpoint is gone"
		}
		return ""
	})
	r.wantNamed("Check", err)
}

// forget closes the driver's end, and removes its bookkeeping.
func forget(d *driver) {
	d.t.Helper()
	d.must("Forget of a link that never ran", d.adapter.Forget(d.ctx, d.newLink()))
	d.disconnect()
	d.must("Forget", d.adapter.Forget(d.ctx, d.link))
	d.eventually(func() string {
		if names := d.bookkeeping(); len(names) > 0 {
			return fmt.Sprintf("Forget left %q", names)
		}
		return ""
	})
	d.must("a second Forget", d.adapter.Forget(d.ctx, d.link))
}
