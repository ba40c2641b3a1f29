package httpserver

import (
	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
)

// named is the bridge or the imported destination in the path.
func (c *call) named() control.Named {
	if name := c.r.PathValue("imported"); name != "" {
		return control.Named{Name: name, Imported: true}
	}
	return control.Named{Name: c.r.PathValue("bridge")}
}

func (c *call) listBridges() (api.Bridges, error) { return c.operator.Bridges(), nil }
func (c *call) showBridge() (api.Bridge, error)   { return c.operator.Bridge(c.named().Name) }
func (c *call) retry() error                      { return c.operator.Retry(c.ctx, c.named()) }

func (c *call) stopBridge() (api.Bridge, error)  { return c.order(control.Order{}) }
func (c *call) startBridge() (api.Bridge, error) { return c.order(control.Order{Start: true}) }
func (c *call) drainBridge() (api.Bridge, error) { return c.order(control.Order{Drain: true}) }

func (c *call) order(o control.Order) (api.Bridge, error) {
	o.Named, o.By = c.named(), c.user()
	return control.Do(c.ctx, c.operator, c.terms, o)
}

func (c *call) resolve() error {
	decision := engine.Decision(c.params.text("decision"))
	if decision != engine.Resend && decision != engine.Skip {
		return invalid(`the body must be {"decision": "resend"} or {"decision": "skip"}`)
	}
	_, err := c.counted(c.operator.Resolve(c.ctx, c.terms, c.named(), decision))
	return err
}

func (c *call) delete() (api.Deleted, error) {
	force := c.params.flag("force", false)
	if c.params.err != nil {
		return api.Deleted{}, c.params.err
	}
	done, err := c.operator.Delete(c.ctx, c.terms, c.named(), c.user(), force)
	if err == nil || done.Count > 0 {
		c.record("messages", done.Count, "uncounted", done.Uncounted, "left_behind", len(done.LeftBehind))
	}
	return done, err
}
