package engine_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/wire/transform"
	"github.com/ferry/ferry/qos"
)

func sets(path, value string) []transform.Step {
	return []transform.Step{{Set: map[string]transform.Value{path: {Text: value}}}}
}

func TestWhatAStepCannotHandleIsOneDeadLetterAsItCame(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.config.Transform = append([]transform.Step{{Remove: []string{"json.email"}}}, sets("json.copy", "{json.n}")...)
		w.config.Hook = func(m *message.Message) error {
			if m.Body[0] = '['; bytes.Contains(m.Body, []byte("13")) {
				return errors.New("unlucky")
			}
			return nil
		}
		w.publish(`{"n":1,"email":"a"}`, `{"email":"b"}`, `text`, `{"n":13}`, `{"n":2}`)
		p := w.start()
		settle()
		w.wantArrived([]string{`["n":1,"copy":1}`, `["n":2,"copy":2}`})
		p.wantDead(`transform {"email":"b"}`, "transform text", `transform {"n":13}`)
	})
}

func TestARepeatIsTheSameMessageAfterTheTransformHasChanged(t *testing.T) {
	for level, want := range map[qos.Level][]string{
		qos.ExactlyOnce:   {`{"v":"old"}`, `{"v":"new"}`},
		qos.DuplicateOkay: {`{"v":"old"}`, `{"v":"old"}`, `{"v":"new"}`},
	} {
		inWorld(t, func(_ *testing.T, w *world) {
			w.config.QoS, w.config.Transform = level, sets("json.v", "old")
			p := w.start()
			settle()
			w.target.loseAnswerAndGoDown()
			w.publish("{}")
			settle()
			w.publish("{}")
			settle()
			p.kill()
			w.target.setDown(false)
			w.config.Transform = sets("json.v", "new")
			w.start()
			settle()
			w.wantArrived(want)
		})
	}
}

func TestALifetimeThatAStepSetsCountsFromTheTake(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.config.Transform, w.config.BufferBytes = sets("ttl", "1m"), 1<<20
		w.target.setDown(true)
		p := w.start()
		w.publish("stale")
		settle()
		w.target.setDown(false)
		settle()
		w.publish("fresh")
		time.Sleep(time.Second)
		w.wantArrived([]string{"fresh"})
		p.wantDead("expired stale")
	})
}

func TestLogMessagesTellsOfEachOnceWithItsWay(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var log bytes.Buffer
		w.options.Logger = slog.New(slog.NewTextHandler(&log, nil))
		w.config.LogMessages, w.config.Transform = []string{"json.n"}, sets("key", "{json.key}")
		w.config.Selector, w.config.Unmatched = "json.n IS NOT NULL", engine.Drop
		w.publish(`{"n":"a\nb","key":1}`, `{"n":2}`, `{}`)
		p := w.start()
		settle()
		p.stop(time.Minute, engine.DrainInFlight)
		for _, line := range []string{`way=forwarded json.n="a\nb"`, "way=dead-lettered reason=transform json.n=2", `way=filtered json.n=""`} {
			if strings.Count(log.String(), "msg=message bridge=orders "+line+"\n") != 1 {
				t.Errorf("%s is not once in:\n%s", line, &log)
			}
		}
	})
}

func TestARepeatGetsASubjectFromPlaceholdersThatCameMeanwhile(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.config.QoS = qos.DuplicateOkay
		w.config.Target.Params = map[string]string{"stream": "S", "subject": "hq.fixed"}
		p := w.start()
		settle()
		w.target.loseAnswerAndGoDown()
		w.source.publish(message.Message{Subject: "shop.new", Body: []byte("1")})
		settle()
		p.stop(time.Minute, engine.DrainInFlight)
		p.kill()
		w.target.setDown(false)
		w.config.Target.Params = map[string]string{"stream": "S", "subject": "hq.{subject.2}"}
		w.start()
		settle()
		if m := w.target.messages[len(w.target.messages)-1]; m.Subject != "hq.new" {
			t.Errorf("the subject is %q", m.Subject)
		}
	})
}
