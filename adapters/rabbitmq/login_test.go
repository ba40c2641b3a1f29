package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// passOne sends a message to the link's queue and takes it again. The login must serve for AMQP 1.0 too.
func (r *rig) passOne() {
	r.Helper()
	r.checkpoint, r.sent = adapters.Checkpoint{}, 0
	target := r.target()
	r.mustSend(target, r.items(1)...)
	if t := inside(target); !t.conn.beforeV4() {
		m, err := t.adapter.openManagement(r.ctx, t.conn)
		r.must(err)
		found, err := m.locate(r.ctx, t.place.queue)
		m.close()
		r.must(err)
		r.want(found.queueType, classicQueue)
	}
	r.checkpoint = adapters.Checkpoint{}
	source := r.source()
	r.wantCount(bodiesOf(r.take(source, 1)), 1)
	r.must(target.Close())
	r.must(source.Close())
}

func (r *rig) openError() error {
	target, err := r.adapter.OpenTarget(r.ctx, r.link)
	if err == nil {
		r.must(target.Close())
	}
	return err
}

func TestTLSChecksTheBrokerAndLogsInByPasswordOrCertificate(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue := r.Queue(r.T, rabbitpeer.Classic, nil)
		r.link.Endpoint = parse(r, "amqps://"+r.TLSAddress+"?queue="+queue)
		wantError(r, r.openError(), "tls.ca", "unknown authority")
		r.link.Endpoint.TLS.CA = r.Certs.CA
		r.passOne()

		r.Ctl(r, "eval", `catch rabbit_auth_backend_internal:add_user(<<"ferry">>, <<"unused">>, <<"test">>),
			rabbit_auth_backend_internal:set_permissions(<<"ferry">>, <<"/">>, <<".*">>, <<".*">>, <<".*">>, <<"test">>).`)
		r.link.Endpoint.TLS = adapters.TLS(r.Certs)
		r.link.Endpoint.Params["auth"] = "external"
		r.passOne()
	})
}

func TestATargetThatCannotAskForItsLeaderWarnsAndGoesOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbitpeer.V4)
	var dials atomic.Int64
	r.adapter = New(Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1) > 1 {
			return nil, errors.New("one connection only")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}})
	r.useQueue(rabbitpeer.Quorum, nil)
	target := r.target()
	r.eventually("Ferry warns", func() bool { return r.warned("with AMQP 1.0: one connection only") })
	r.mustSend(target, r.items(1)...)
}

func TestWrongPortForTheSchemeIsExplained(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.link.Endpoint = parse(r, "amqps://"+r.Address+"?queue=q")
		wantError(r, r.openError(), r.Address, "amqps://")
		r.link.Endpoint = parse(r, "amqp://"+r.TLSAddress+"?queue=q")
		wantError(r, r.openError(), r.TLSAddress, "amqps://")
		r.link.Endpoint = parse(r, "amqp://"+r.Address+"/nowhere?queue=q")
		wantError(r, r.openError(), `vhost "nowhere"`)
	})
}

func TestDocumentedRightsSufficeAndThePasswordFileIsReadAtEachConnect(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		const password = `p#a: $x"@/%`
		user, queue := rabbitpeer.Name("user"), r.useQueue(rabbitpeer.Classic, nil)
		r.AddUser(r, user, password, `^ferry\.`, `^(ferry\.|amq\.default$)`, `^(ferry\.|`+queue+`$)`)
		file := filepath.Join(r.TempDir(), "password")
		r.link.Endpoint.Login = adapters.Login{User: user, Password: adapters.SecretFile(file)}

		r.must(os.WriteFile(file, []byte("stale-secret\n"), 0o600))
		err := r.openError()
		wantError(r, err, "login", user)
		if err != nil && strings.Contains(err.Error(), "stale-secret") {
			r.Errorf("the password shows: %v", err)
		}
		r.must(os.WriteFile(file, []byte(password+"\r\n"), 0o600))
		r.passOne()
		r.must(r.adapter.Forget(r.ctx, r.link))

		// A target queue needs no right of its own.
		r.link.Endpoint.Params["queue"] = r.Queue(r.T, rabbitpeer.Classic, nil)
		r.checkpoint = adapters.Checkpoint{}
		r.mustSend(r.target(), r.items(1)...)

		// Without the optional right, only the queue's type stays unknown.
		r.want(fmt.Sprint(slices.DeleteFunc(r.warnings, func(w string) bool { return strings.Contains(w, "queue_type=classic") })), "[]")

		r.link.Name = "forbidden"
		target, err := r.adapter.OpenTarget(r.ctx, r.link)
		r.must(err)
		defer target.Close()
		_, err = target.Recover(r.ctx, adapters.Checkpoint{})
		wantError(r, err, "forbidden.target.", "permissions")
	})
}

func TestHostListPassesOverADeadHostThroughTheGivenDialer(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		var dials atomic.Int64
		r.adapter = New(Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, address)
		}})
		r.useQueue(rabbitpeer.Classic, nil)
		r.link.Endpoint.Hosts = []string{testnet.Address(testnet.Ports(r)), r.Address}
		opens := int64(0)
		r.eventually("the dead host comes first", func() bool {
			r.must(r.openError())
			opens++
			return dials.Load() > opens
		})
	})
}
