package stompserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/access"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/stomp"
)

// fastestBeat keeps heart-beats from being a load of their own.
const fastestBeat = 100 * time.Millisecond

var (
	versions   = [...]string{stomp.V12: "1.2", stomp.V11: "1.1", stomp.V10: "1.0"}
	errVersion = errors.New("accept-version has none of 1.0, 1.1 and 1.2; offer one of them")
	// ActiveMQ undoes escapes in CONNECT, against the specification, so some of its
	// clients write them.
	unescape = strings.NewReplacer(`\\`, `\`, `\c`, ":", `\n`, "\n", `\r`, "\r")
)

// greet answers CONNECT, and says how often the client expects a heart-beat.
func (c *connection) greet() (hello *stomp.Frame, beats time.Duration, err error) {
	defer time.AfterFunc(c.limits.connectTime, func() {
		c.wire.fail(fmt.Errorf("no whole CONNECT frame came within %s; end it with a blank line and a NUL", c.limits.connectTime))
	}).Stop()
	withinLimits := func(int) error { return nil }
	if hello, err = c.readHead(withinLimits); err == nil {
		_, err = c.in.ReadBody(hello, withinLimits)
	}
	if err != nil {
		return nil, 0, err
	}
	if hello.Command != "CONNECT" && hello.Command != "STOMP" {
		return hello, 0, fmt.Errorf("the first frame is %s; begin with CONNECT", hello.Command)
	}
	if c.version, err = negotiate(hello.Get("accept-version")); err != nil {
		return hello, 0, err
	}
	if c.version == stomp.V10 {
		trimHeaders(hello)
	}
	theirs, err := stomp.ParseHeartBeat(hello.Get("heart-beat"))
	if err != nil {
		return hello, 0, err
	}
	if err := c.logIn(hello); err != nil {
		return hello, 0, err
	}
	agreed := stomp.HeartBeat{Send: fastestBeat, Expect: fastestBeat}.Agree(theirs)
	if agreed.Expect > 0 {
		c.wire.silence = agreed.Expect + max(agreed.Expect, time.Second)
	}
	c.in.Version, c.out.Version, c.in.Limits = c.version, c.version, frameLimits
	return hello, agreed.Send, c.write(stomp.New("CONNECTED",
		"version", versions[c.version], "server", "Ferry", "session", rand.Text(), "heart-beat", agreed.String()))
}

func negotiate(accepted string) (stomp.Version, error) {
	offered := strings.Split(strings.ReplaceAll(cmp.Or(accepted, "1.0"), " ", ""), ",")
	for version, name := range versions {
		if slices.Contains(offered, name) {
			return stomp.Version(version), nil
		}
	}
	return 0, errVersion
}

func (c *connection) userOf(hello *stomp.Frame) (*access.User, error) {
	login, passcode := hello.Get("login"), hello.Get("passcode")
	if user, err := c.users.Login(login, passcode); err == nil {
		return user, nil
	}
	return c.users.Login(unescape.Replace(login), unescape.Replace(passcode))
}

// recheckLogin ends the connection if its token is gone or its rights have changed, since
// it could otherwise keep them for ever. revoke stops its deliveries and its waiting send.
func (c *connection) recheckLogin(hello *stomp.Frame, revoke context.CancelFunc) {
	now, err := c.userOf(hello)
	if err == nil && !now.SameRights(c.user) {
		err = errors.New("the user's rights have changed; connect again")
	}
	if err != nil {
		c.wire.fail(err)
		revoke()
	}
}

func (c *connection) logIn(hello *stomp.Frame) (err error) {
	if c.user, err = c.userOf(hello); err != nil {
		return err
	}
	if given := hello.Get("client-id"); given != "" {
		id, err := keep("client-id", unescape.Replace(given))
		if err != nil {
			return err
		}
		if holder, taken := c.clients.LoadOrStore(c.user.Own(id), c.wire.conn.RemoteAddr()); taken {
			// Clients of ActiveMQ know this case by the words "already connected from".
			return fmt.Errorf("client-id %.80q is already connected from %s; close that connection, or use another id", id, holder)
		}
		c.clientID = c.user.Own(id)
	}
	client := cmp.Or(c.clientID, rand.Text())
	if c.session, err = c.broker.NewSession(broker.SessionOptions{ClientID: client}); err == nil {
		c.lazy, err = c.broker.NewSession(broker.SessionOptions{ClientID: client, Mode: broker.DupsOK})
	}
	return err
}

// logOut undoes as much of logIn as was done.
func (c *connection) logOut() {
	for _, s := range [...]hub.Session{c.lazy, c.session} {
		if s != nil {
			s.Close()
		}
	}
	if c.clientID != "" {
		c.clients.Delete(c.clientID)
	}
}

// turnAway refuses a client that has not logged in. hello may be nil.
func (c *connection) turnAway(hello *stomp.Frame, why error) {
	if hasLeft(why) {
		return
	}
	c.report(why)
	c.wire.hurry()
	r := reply{err: why}
	if hello != nil {
		r.receipt, _ = receiptOf(hello) // one that is too long is left out
	}
	f := c.frameFor(r)
	if errors.Is(why, errVersion) {
		f.Add("version", "1.0,1.1,1.2")
	}
	_ = c.write(f)
}
