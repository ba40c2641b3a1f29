package rabbitmq

import (
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

func TestAQueueOfUnknownTypeThatProvesClassicHasNoLeader(t *testing.T) {
	t.Parallel()
	r, user := newRig(t, rabbitpeer.V4), rabbitpeer.Name("user")
	r.useQueue(rabbitpeer.Classic, nil)
	r.AddUser(t, user, "secret", `^ferry\.`, `^(ferry\.|amq\.default$)`, `^ferry\.`)
	r.link.Endpoint.Login = parse(t, "amqp://"+user+":secret@mq").Login
	target := inside(r.target())
	r.want(target.queueType, "")
	r.eventually("the target knows", func() bool { return !target.mayHaveLeader() })
}

func TestAHaltedSendReportsAfterThoseBeforeIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbitpeer.V4)
	r.useQueue(rabbitpeer.Classic, nil)
	proxy := r.proxied()
	target := inside(r.target())
	proxy.Silence()
	first := target.Send(r.ctx, r.items(1))
	target.halt(errOnLeader)
	time.AfterFunc(100*time.Millisecond, proxy.Up)
	_, second := r.send(target, r.items(1)...)
	wantError(t, second.Err, "its leader")
	select {
	case <-target.judged:
	default:
		t.Error("the second Send reported before the first had its answer")
	}
	r.must(first().Err)
}
