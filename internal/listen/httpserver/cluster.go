package httpserver

import "github.com/ferry/ferry/internal/cluster"

func (c *call) showCluster() (cluster.Status, error) {
	m, err := c.operator.Member()
	if err != nil {
		return cluster.Status{}, err
	}
	return m.Status(), nil
}

func (c *call) migrate() (cluster.WorkStatus, error) {
	order := cluster.Migration{Name: c.params.text("name"), Member: c.params.text("member")}
	m, err := c.operator.Member()
	if err == nil && (order.Name == "" || order.Member == "") {
		err = invalid(`the body must be like {"name": "orders", "member": "b"}`)
	}
	if err != nil {
		return cluster.WorkStatus{}, err
	}
	return m.Migrate(c.ctx, order)
}

func (c *call) forgetMember() error {
	m, err := c.operator.Member()
	if err != nil {
		return err
	}
	return m.Forget(c.r.PathValue("member"))
}
