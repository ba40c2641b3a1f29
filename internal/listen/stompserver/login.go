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

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/listen/socket"
	"github.com/ferry/ferry/internal/wire/stomp"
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
func (c *connection) greet(ctx context.Context) (hello *stomp.Frame, beats time.Duration, err error) {
	defer time.AfterFunc(c.limits.socket.ConnectTime, func() {
		c.wire.Fail(fmt.Errorf("no whole CONNECT frame came within %s; end it with a blank line and a NUL", c.limits.socket.ConnectTime))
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
	if err := c.logIn(ctx, hello); err != nil {
		return hello, 0, err
	}
	agreed := stomp.HeartBeat{Send: fastestBeat, Expect: fastestBeat}.Agree(theirs)
	if agreed.Expect > 0 {
		c.wire.Silence = agreed.Expect + max(agreed.Expect, time.Second)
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

func (c *connection) logIn(ctx context.Context, hello *stomp.Frame) (err error) {
	login := client.Login{From: c.wire.From(), User: hello.Get("login"), Token: hello.Get("passcode")}
	if login.ClientID, err = keep("client-id", unescape.Replace(hello.Get("client-id"))); err != nil {
		return err
	}
	if c.client, err = c.clients.Connect(ctx, login); errors.Is(err, access.ErrLogin) {
		login.User, login.Token = unescape.Replace(login.User), unescape.Replace(login.Token)
		c.client, err = c.clients.Connect(ctx, login)
	}
	if err == nil {
		c.wire.Writing = c.client.Writing
	}
	return err
}

// turnAway refuses a client that has not logged in. hello may be nil.
func (c *connection) turnAway(hello *stomp.Frame, why error) {
	if socket.HasLeft(why) {
		return
	}
	c.report(why)
	c.wire.Hurry()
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
