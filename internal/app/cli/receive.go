package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"math"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/wire/msgjson"
)

// receiveBatch is how many messages are printed before they are acknowledged.
const receiveBatch = 200

type receiver struct {
	direct
	count   int
	timeout time.Duration
	asJSON  bool

	source   adapters.Source
	out      *bufio.Writer
	terminal bool
	printed  int
}

func receiveCommand() *cobra.Command {
	var r receiver
	cmd := &cobra.Command{
		Use: "receive ENDPOINT", Short: "Print an endpoint's messages, and acknowledge them", Args: takes,
		Example: `  ferry receive queue:orders --count 1
  ferry receive 'amqp://localhost?queue=orders' --count 10
  ferry receive 'nats://localhost?stream=ORDERS' --json --timeout 2s`,
		RunE: r.run,
	}
	cmd.Flags().IntVar(&r.count, "count", 0, "stop after `N` messages")
	cmd.Flags().DurationVar(&r.timeout, "timeout", 0, "stop when no message has come for this long, such as 2s")
	cmd.Flags().BoolVar(&r.asJSON, "json", false, "print each message as a line of JSON")
	cmd.Flags().String("subscription", "", "read topic:NAME through the durable subscription with this `name`")
	configFlag(cmd)
	serverFlags(cmd)
	return cmd
}

func (r *receiver) run(cmd *cobra.Command, args []string) (err error) {
	switch {
	case cmd.Flags().Changed("count") && r.count < 1:
		return usagef("--count must be 1 or more; leave it out for no limit")
	case cmd.Flags().Changed("timeout") && r.timeout <= 0:
		return usagef("--timeout must be above zero; leave it out to wait until Ctrl-C")
	}
	if r.direct, err = newDirect(cmd, args[0]); err != nil {
		return err
	}
	if _, err := r.adapter.DescribeSource(r.link); err != nil {
		return usageError{err}
	}
	r.out, r.terminal = bufio.NewWriter(cmd.OutOrStdout()), isTerminal(cmd.OutOrStdout())

	// Dying of a closed pipe would leave the subscription on the broker.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := interruptible(cmd, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends even a write that is stuck

	err = r.timed(ctx, func(ctx context.Context) (err error) {
		if r.source, err = r.adapter.OpenSource(ctx, r.link); err == nil {
			_, err = r.source.Recover(ctx, r.checkpoint(r.source.Caps().Caps))
		}
		return err
	})
	if r.source != nil {
		defer r.source.Close()
	}
	for more := true; err == nil && more && r.left() > 0; {
		more, err = r.step(ctx)
	}
	if err == nil && r.printed < r.count {
		return fmt.Errorf("received %d of %s", r.printed, counted(r.count, "message"))
	}
	return err
}

func (r *receiver) left() int { return cmp.Or(r.count, math.MaxInt) - r.printed }

// step prints and acknowledges one batch. more is false once the wait is over.
func (r *receiver) step(ctx context.Context) (more bool, err error) {
	first, err := r.await(ctx)
	if err != nil || first.Ack == nil {
		return false, err
	}
	// What has been taken is finished with, even after Ctrl-C.
	ctx = context.WithoutCancel(ctx)
	// Drain before the ack, which would let the broker deliver more.
	var rest adapters.Delivery
	err = r.timed(ctx, func(ctx context.Context) (err error) {
		rest, err = r.source.Drain(ctx)
		return err
	})
	if err == nil {
		err = r.settle(ctx, first)
	}
	if err == nil && rest.Ack != nil {
		err = r.settle(ctx, rest)
	}
	return true, err
}

// await gives the zero Delivery after --timeout or Ctrl-C.
func (r *receiver) await(ctx context.Context) (adapters.Delivery, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.timeout, math.MaxInt64))
	defer cancel()
	defaults := engine.Defaults()
	for ctx.Err() == nil {
		idle, cancel := context.WithTimeout(ctx, defaults.MaxIdle)
		delivery, err := r.source.Receive(idle, adapters.Limit{Messages: min(r.left(), receiveBatch), Bytes: defaults.Batch.Bytes})
		cancel()
		if err != nil || delivery.Ack != nil || ctx.Err() != nil {
			return delivery, err
		}
		// Silence may be a dead link.
		err = r.timed(context.WithoutCancel(ctx), func(ctx context.Context) error {
			_, err := r.source.Check(ctx)
			return err
		})
		if err != nil {
			return adapters.Delivery{}, err
		}
	}
	return adapters.Delivery{}, nil
}

func (r *receiver) settle(ctx context.Context, d adapters.Delivery) error {
	// A broker that cannot be told to pause, as plain NATS, may give too many.
	wanted := d.Messages[:min(len(d.Messages), r.left())]
	for i := range wanted {
		r.print(&wanted[i])
	}
	if err := r.out.Flush(); err != nil {
		return fmt.Errorf("%w; %s not acknowledged", err, counted(len(wanted), "message"))
	}
	if r.printed += len(wanted); len(wanted) < len(d.Messages) {
		return nil
	}
	if err := r.timed(ctx, func(ctx context.Context) error { return d.Ack(ctx, adapters.Mark{}) }); err != nil {
		return fmt.Errorf("%w; the last %s printed may come again", err, counted(len(wanted), "message"))
	}
	return nil
}

func (r *receiver) print(m *message.Message) {
	line := m.Body
	if r.asJSON {
		line = safeJSON(msgjson.Encode(m, r.link.Endpoint.String(), time.Now()))
	} else if r.terminal {
		line = []byte(safe(string(line)))
	}
	fmt.Fprintf(r.out, "%s\n", line) // Flush reports a failure
}
