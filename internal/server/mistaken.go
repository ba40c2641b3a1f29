package server

import (
	"errors"
	"fmt"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/access"
	"github.com/ferry/ferry/saf"
)

// withRightKind corrects a request that takes one kind of thing for another, such as a topic
// for a queue. The roster does so itself for bridges.
func (c *call) withRightKind(err error) error {
	if name := c.missingName(err); name != "" && c.user.MayAct(access.Viewer) == nil {
		if is := c.parts.Roster.WhatIs(name); is != "" {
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
	for _, d := range []broker.Destination{broker.Queue(c.r.PathValue("queue")), broker.Topic(c.r.PathValue("topic"))} {
		if d.Name == "" || !errors.Is(err, broker.ErrNotFound) {
			continue
		}
		if _, missing := c.parts.Broker.Status(d); errors.Is(missing, broker.ErrNotFound) {
			return d.Name
		}
	}
	return ""
}
