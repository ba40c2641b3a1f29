package cluster

import (
	"context"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
)

// workCall carries a request to a member's Work. With an assignment, that member must serve it.
type workCall struct{ Request []byte }

func (c workCall) serve(v *visit) ([]byte, error) {
	m := v.member
	if v.Assignment != "" && !m.Serves(v.Assignment) {
		return nil, errMoved
	}
	answer, changedNothing := m.work.Answer(v.ctx, c.Request)
	if v.Assignment != "" && changedNothing && !m.Serves(v.Assignment) { // what it sought may have gone with the assignment
		return nil, errMoved
	}
	return answer, nil
}

// AskHolder has the Work of an assignment's holder answer, or this member's if there is no such assignment. It waits
// while the assignment is on the move.
func (m *Member) AskHolder(ctx context.Context, name assignment.Name, request []byte) (answer []byte, err error) {
	if _, exists := m.view.Load().assignments[name]; !exists {
		if _, err := m.refresh(); err != nil {
			return nil, err
		}
	}
	err = m.patiently(ctx, func(v *view) (err error) {
		if _, exists := v.assignments[name]; exists {
			answer, err = ask(ctx, m, place{assignment: name}, workCall{request})
		} else {
			answer, _ = m.work.Answer(ctx, request)
		}
		return err
	})
	return answer, err
}

// AskAll gives the answer of each member's Work, by name. It leaves out those that take longer than a moment.
func (m *Member) AskAll(request []byte) map[string][]byte { return askAll(m, workCall{request}) }

// Parts names those of a queue, or the one that the name is of.
func (m *Member) Parts(queue string) (names []string) {
	for _, at := range m.find(m.view.Load(), queues.Queue(queue)).places {
		names = append(names, at.name.Name)
	}
	return names
}
