package engine

import (
	"context"
	"errors"
	"fmt"
)

var errTimeout = errors.New("no answer within transaction_timeout")

// deadline bounds one exchange with a broker. finish ends it, and says in its
// error if time ran out.
func (c Config) deadline(ctx context.Context) (bounded context.Context, finish func(error) error) {
	bounded, cancel := context.WithTimeoutCause(ctx, c.TransactionTimeout, errTimeout)
	return bounded, func(err error) error {
		defer cancel()
		if err != nil && errors.Is(context.Cause(bounded), errTimeout) {
			return fmt.Errorf("%w (%s): %w", errTimeout, c.TransactionTimeout, err)
		}
		return err
	}
}

func (c Config) timed(ctx context.Context, exchange func(context.Context) error) error {
	ctx, finish := c.deadline(ctx)
	return finish(exchange(ctx))
}
