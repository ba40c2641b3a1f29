package amqpserver

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/amqp"
)

func (s *session) attachConsumer(theirs, ours *amqp.Attach) (err error) {
	c := &consumer{session: s, handle: theirs.Handle, presettled: valueOr(theirs.SenderSettles, amqp.Mixed) == amqp.Presettled}
	if !c.presettled {
		ours.SenderSettles = new(amqp.Unsettled)
	}
	source := theirs.Source
	if source == nil {
		source, err = c.findDurable(theirs.Name)
	} else if err = c.readSource(theirs.Name, source); err == nil {
		c.options.Drained = c.drained
		c.subscription, err = s.client.Subscribe(c.options)
	}
	if err != nil {
		s.deleteNode(c.node)
		return err
	}
	s.byHandle[c.handle], ours.Source, ours.Offered = c, source, amqp.Symbols{sharedSubscriptions}
	s.write(s.channel, ours)
	c.start()
	return nil
}

// exclusive ends the address of a queue, as in ActiveMQ.
const exclusive = "?consumer.exclusive=true"

// readSource leaves in source what Ferry agrees to.
func (c *consumer) readSource(linkName string, source *amqp.Source) (err error) {
	o := &c.options
	if source.Dynamic {
		c.node, err = c.newNode(source.Capabilities)
		o.From, source.Address = c.node.Destination, c.node.Name
	} else {
		address := amqp.Address{Kind: amqp.KindOf(source.Capabilities)}
		address.Name, o.Exclusive = strings.CutSuffix(source.Address, exclusive)
		o.From, err = c.resolve(address)
	}
	if err = cmp.Or(err, readFilters(source.Filter, &o.ConsumerOptions)); err != nil {
		return err
	}
	_, c.releasesByDefault = source.DefaultOutcome.(*amqp.Released)
	o.Browse = source.DistributionMode == "copy" && !o.From.Topic
	if !o.From.Topic {
		return nil
	}
	o.Durable, o.Shared, o.Replace = source.Durable > 0, source.Capabilities.Has("shared"), true
	if !o.Durable && !o.Shared {
		return nil
	}
	name := linkName
	if o.Shared {
		name, _, _ = strings.Cut(linkName, "|")
	}
	if !o.Durable {
		name += "|volatile" // JMS keeps these names apart from the durable ones
	}
	if o.Subscription = c.client.SubscriptionName(name, o.Shared && source.Capabilities.Has("global")); o.Subscription == "" {
		return amqp.Errorf(amqp.InvalidField, "this subscription belongs to a client; set a client id, which AMQP calls the container-id")
	}
	return nil
}

// readFilters refuses one that it does not know, which would let through what the client does not want.
func readFilters(filters amqp.Map, o *queues.ConsumerOptions) error {
	for _, p := range filters {
		filter, _ := p.Value.(amqp.Described)
		text, isText := filter.Value.(string)
		switch is := func(code uint64, name amqp.Symbol) bool {
			return filter.Descriptor == code || filter.Descriptor == name
		}; {
		case is(0x0000468C00000004, "apache.org:selector-filter:string") && isText && o.Selector == "":
			o.Selector = text
		case is(0x0000468C00000003, "apache.org:no-local-filter:list"):
			o.NoLocal = true
		default:
			return amqp.Errorf(amqp.NotImplemented, "the filter %.80q is not one that Ferry has; use one JMS selector, or no-local", fmt.Sprint(p.Key))
		}
	}
	return nil
}

// findDurable serves a link with no source, which a client attaches only to delete the subscription of its name.
func (c *consumer) findDurable(linkName string) (*amqp.Source, error) {
	name, suffix, _ := strings.Cut(linkName, "|")
	c.options.Subscription = c.client.SubscriptionName(name, strings.HasPrefix(suffix, "global"))
	found, unavailable := c.client.TopicsWith(c.options.Subscription)
	switch {
	case len(found) > 1:
		return nil, amqp.Errorf(amqp.InvalidField, "%s and %s each have a subscription %.80q; an operator can delete one", found[0], found[1], name)
	case len(found) == 0 && len(unavailable) > 0:
		return nil, amqp.Errorf(amqp.PreconditionFailed, "%s cannot be asked just now; try again", unavailable[0])
	case len(found) == 0:
		return nil, amqp.Errorf(amqp.NotFound, "there is no durable subscription %.80q", name)
	}
	c.options.From, c.options.Durable = found[0], true
	return &amqp.Source{Address: found[0].Name, Durable: 2, ExpiryPolicy: "never", DistributionMode: "copy", Capabilities: amqp.Symbols{"topic"}}, nil
}
