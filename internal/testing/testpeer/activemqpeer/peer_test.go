package activemqpeer

import (
	"slices"
	"testing"
)

func TestMain(m *testing.M) {
	defer Stop()
	m.Run()
}

func TestPlainClientsReadWhatTheOtherSends(t *testing.T) {
	b, queue := Shared(t), Name("q")
	b.Publish(t, "/queue/"+queue, "one")
	if got := b.ReceiveJMS(t, queue, "", 1); string(got[0].Bytes) != "one" {
		t.Errorf("Java got %+v", got)
	}
	b.SendJMS(t, queue, JMS{Kind: "text", Text: "two"})
	if got := b.Bodies(t, queue); !slices.Equal(got, []string{"two"}) || b.Count(t, queue) != 0 {
		t.Errorf("STOMP got %q", got)
	}
}
