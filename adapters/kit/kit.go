// Package kit has what most adapters need, whatever their broker: dialling, TLS, checks of a
// login, and giving up when a context ends.
package kit

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/ferry/ferry/adapters"
)

// Dialer opens connections. Nil is a net.Dialer.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// DialContext calls d.
func (d Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if d == nil {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return d(ctx, network, address)
}

// Secure puts TLS over a connection to address, and closes that if it fails. port says in words
// which port the broker has for TLS.
func Secure(ctx context.Context, tcp net.Conn, files adapters.TLS, address, port string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	config, err := files.Config(host)
	if err == nil {
		stream := tls.Client(tcp, config)
		if err = stream.HandshakeContext(ctx); err == nil {
			return stream, nil
		}
		err = fmt.Errorf("TLS failed; check tls.ca, and that the port is %s: %w", port, err)
	}
	_ = tcp.Close() // the first failure is the cause
	return nil, err
}

// Watch calls abort, which must end all I/O on the connection, if ctx ends before stop is called.
func Watch(ctx context.Context, abort func(why error)) (stop func() bool) {
	return context.AfterFunc(ctx, func() { abort(NoAnswer(ctx)) })
}

// NoAnswer is the error of an exchange whose context has ended.
func NoAnswer(ctx context.Context) error {
	return fmt.Errorf("no answer from the broker, which may be full or out of reach: %w", ctx.Err())
}

// Logins are the kinds that a broker takes. All take a password, and those without Token need a user for it.
type Logins struct {
	// Of names one in an error, as in "a RabbitMQ login". Advice says what to give.
	Of, Advice                string
	Token, Credentials, OAuth bool
}

// Check refuses a part of a login that the broker has no use for.
func (l Logins) Check(login adapters.Login) error {
	var unused string
	switch {
	case login.Token.IsSet() && !l.Token:
		unused = "token"
	case login.Credentials.IsSet() && !l.Credentials:
		unused = "credentials file"
	case login.OAuth.IsSet() && !l.OAuth:
		unused = "oauth"
	case login.Password.IsSet() && login.User == "" && !l.Token:
		return errors.New("there is a password but no user; add the user")
	default:
		return nil
	}
	return fmt.Errorf("%s has no %s; %s", l.Of, unused, l.Advice)
}

// CheckTLS refuses files for TLS that would not be used, where a scheme ends in "s" with TLS, as amqps does.
func CheckTLS(e adapters.Endpoint, plain string) error {
	if e.Scheme != plain+"s" && e.TLS != (adapters.TLS{}) {
		return fmt.Errorf("tls is set, but %[1]s:// is not encrypted; write %[1]ss://", plain)
	}
	return nil
}
