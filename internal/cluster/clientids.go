package cluster

import (
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/queues"
)

// ClaimClientID takes the id here before it asks the others, so that of two connections that come at
// the same moment, at most one gets it. A member that does not answer cannot object.
func (b Broker) ClaimClientID(id, from string) (release func(), err error) {
	if release, err = b.member.clientIDs.ClaimClientID(id, from); err != nil {
		return nil, err
	}
	for member, refusal := range askAll(b.member, clientIDCall{id}) {
		if refusal != "" && member != b.member.Name {
			release()
			return nil, failure.Of(queues.ErrInUse, "%s", refusal)
		}
	}
	return release, nil
}

// clientIDCall asks why an id cannot be had, if a member's connection has it.
type clientIDCall struct{ ID string }

func (c clientIDCall) serve(v *visit) (refusal string, _ error) {
	_, refusal = kinds.Flatten(v.member.clientIDs.CheckClientID(c.ID))
	return refusal, nil
}
