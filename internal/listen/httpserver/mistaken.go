package httpserver

import (
	"errors"
	"fmt"

	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
)

// withRightKind corrects a request that takes one kind of thing for another, such as a topic
// for a queue. The roster does so itself for bridges.
func (c *call) withRightKind(err error) error {
	if name := c.missingName(err); name != "" && c.client.User().MayAct(access.Viewer) == nil {
		if is := c.operator.Roster.WhatIs(name); is != "" {
			return fmt.Errorf("%w; %s", err, is)
		}
	}
	return err
}

// missingName gives the name in the path, if err is about its absence.
func (c *call) missingName(err error) string {
	if errors.Is(err, saf.ErrNotFound) {
		return c.r.PathValue("imported")
	}
	for _, d := range []queues.Destination{queues.Queue(c.r.PathValue("queue")), queues.Topic(c.r.PathValue("topic"))} {
		if d.Name == "" || !errors.Is(err, queues.ErrNotFound) {
			continue
		}
		if _, missing := c.operator.Broker.Status(d); errors.Is(missing, queues.ErrNotFound) {
			return d.Name
		}
	}
	return ""
}
