package server

import (
	"net/http"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/api"
)

func (c *call) stopBridge() (api.Bridge, error) {
	return c.parts.Roster.StopBridge(c.r.PathValue("bridge"), c.user.Name)
}

func (c *call) startBridge() (api.Bridge, error) {
	return c.parts.Roster.StartBridge(c.r.PathValue("bridge"), c.user.Name)
}

func (c *call) drainBridge() (api.Bridge, error) {
	return c.parts.Roster.Drain(c.r.PathValue("bridge"), c.user.Name)
}

func (c *call) retry() error {
	b, status, err := c.findBridge()
	if err != nil {
		return err
	}
	if b == nil || status.State == bridge.Stopped {
		return refuse(http.StatusConflict, "%s is %s, so it has nothing to try again: %s", status.Name, status.State, status.Detail)
	}
	b.Retry()
	return nil
}

func (c *call) deleteBridge() (api.Deleted, error) {
	return c.deleteWith(func(force bool) (api.Deleted, error) {
		return c.parts.Roster.Delete(c.ctx, c.r.PathValue("bridge"), c.user.Name, force, c.gate)
	})
}

func (c *call) deleteImported() (api.Deleted, error) {
	return c.deleteWith(func(force bool) (api.Deleted, error) {
		return c.parts.Roster.DeleteImported(c.r.PathValue("imported"), force, c.gate)
	})
}

func (c *call) deleteWith(remove func(force bool) (api.Deleted, error)) (api.Deleted, error) {
	force := c.params.flag("force", false)
	if c.params.err != nil {
		return api.Deleted{}, c.params.err
	}
	done, err := remove(force)
	if err == nil || done.Count > 0 {
		c.record("messages", done.Count, "uncounted", done.Uncounted, "left_behind", len(done.LeftBehind))
	}
	return done, err
}
