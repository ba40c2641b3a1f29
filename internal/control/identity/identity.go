// Package identity makes a Ferry of its own out of a data folder that was copied.
package identity

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// Fate is what becomes of the messages that the original holds too.
type Fate string

// The fates.
const (
	Undecided Fate = ""
	Keep      Fate = "keep"
	Discard   Fate = "discard"
)

// The refusals, after which the folder has the identity and messages that it had.
var (
	ErrSameName  = errors.New("the copy needs a name of its own")
	ErrUndecided = errors.New("the copy holds messages that the original holds too")
)

// Outcome is what a reset found and did.
type Outcome struct {
	OldName, NewName string
	Holdings         []Holding
	// Stranded are subscriptions that have the old name in theirs and were kept
	// for their messages. A bridge now looks for another.
	Stranded []string
}

// notes are the proofs that the broker keeps for bridges. With them, another Ferry
// would take the copy for the store that it has been talking to.
var notes = store.Prefix(schema.Note)

// Reset gives the store in dir a new id and this name, or one that it makes up. It
// fails while a Ferry has the folder. The name changes last, so a reset that is
// interrupted can be run again.
func Reset(ctx context.Context, dir, name string, fate Fate) (outcome Outcome, err error) {
	if _, err := os.Stat(filepath.Join(dir, "ferry.db")); err != nil {
		return outcome, fmt.Errorf("there is no store in %s (%w); name the copied data folder", dir, errors.Unwrap(err))
	}
	s, err := sqlite.OpenDB(dir, sqlite.Options{})
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if name == "" {
		name = fmt.Sprintf("%.57s-%s", s.Name(), strings.ToLower(rand.Text()[:6]))
	}
	outcome = Outcome{OldName: s.Name(), NewName: name}
	// NATS writes "_" for a dot, and may keep names where letter case does not count.
	if strings.EqualFold(strings.ReplaceAll(name, ".", "_"), strings.ReplaceAll(s.Name(), ".", "_")) {
		return outcome, fmt.Errorf("%w: %s is the original's, and brokers know a Ferry by its name", ErrSameName, s.Name())
	}
	if err := outcome.settle(ctx, s, fate); err != nil {
		return outcome, err
	}
	return outcome, s.Rename(name, notes)
}

// settle deals with the messages.
func (o *Outcome) settle(ctx context.Context, db *store.DB, fate Fate) (err error) {
	journals, err := journal.Names(db, "")
	if err != nil {
		return err
	}
	options := Undisturbed()
	options.Logger = slog.New(slog.DiscardHandler)
	b, err := queues.Open(db, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	if o.Holdings, err = holdings(db, journals, b); err != nil && fate != Discard {
		return err
	}
	if len(o.Holdings) > 0 && fate == Undecided {
		return ErrUndecided
	}
	for _, name := range journals {
		// A log's State is a position, without which it would be read again. Any other
		// source's is about the original's bookkeeping.
		summary, _ := journal.Peek(db, name) // a damaged one has no source
		readsLog := strings.HasPrefix(summary.Source, "nats:") || strings.HasPrefix(summary.Source, "kafka:")
		if err := journal.Renew(db, name, fate != Discard, readsLog); err != nil {
			return err
		}
	}
	for from, messages := range backlogs(b) {
		// Left alone, the subscription of a bridge's old name would fill up and block its topic.
		switch former := strings.HasPrefix(from.Subscription, "ferry."+o.OldName+"."); {
		case former && messages > 0 && fate == Keep:
			o.Stranded = append(o.Stranded, from.Subscription)
		case former:
			err = b.Unsubscribe(from.From.Name, from.Subscription)
		case messages > 0 && fate == Discard:
			_, err = b.Purge(ctx, from, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Undisturbed are the options for a broker that is opened without its config. The
// settings of its destinations are unknown, so their expired messages are kept for a
// run that knows what to do with them.
func Undisturbed() queues.Options {
	kept := queues.Defaults()
	kept.SendOnly, kept.OnExpiry = true, queues.Forward
	return queues.Options{Destinations: map[queues.Destination]queues.Settings{}, QueueDefaults: &kept, TopicDefaults: &kept}
}
