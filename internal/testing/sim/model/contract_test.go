package model_test

import (
	"net"
	"sync"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/adaptertest"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/sim/model"
	"github.com/ferry/ferry/internal/testing/testnet"
)

func TestEachRecipeKeepsTheContract(t *testing.T) {
	for recipe, suite := range map[model.Recipe]func(*testing.T, adaptertest.Harness){
		model.Log: adaptertest.Source, model.IDs: adaptertest.Source, model.Marker: adaptertest.Source,
		model.Transactional: adaptertest.Target, model.Scanned: adaptertest.Target,
	} {
		t.Run(string(recipe), func(t *testing.T) {
			t.Parallel()
			suite(t, adaptertest.Harness{
				Adapter: model.Adapter{Dial: new(net.Dialer).DialContext, Largest: largest},
				New:     func(t *testing.T) adaptertest.Fixture { return newFixture(t, recipe) },
			})
		})
	}
}

const largest = 256 << 10

func newFixture(t *testing.T, recipe model.Recipe) adaptertest.Fixture {
	const queue = "orders"
	b := model.NewBroker(func(model.Mishap) bool { return false }, queue)
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { b.Serve(listener) })
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return adaptertest.Fixture{
		Endpoint: recipe.Endpoint(listener.Addr().String(), queue), Name: queue,
		Untakable: []message.Message{{Type: model.Poison}, {Body: make([]byte, largest+1)}},
		Remove:    func() { b.Remove(queue) },
		Publish: func(bodies []string) {
			var messages []message.Message
			for _, body := range bodies {
				messages = append(messages, message.Message{Body: []byte(body)})
			}
			b.Publish(queue, messages...)
		},
		Read: func() (bodies []string) {
			for _, a := range b.Arrivals() {
				bodies = append(bodies, string(a.Message.Body))
			}
			return bodies
		},
		Bookkeeping: func(link adapters.Link) (names []string) {
			if b.Keeps(queue, link.Name) {
				names = append(names, link.Name)
			}
			return names
		},
	}
}
