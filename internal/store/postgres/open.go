// Package postgres is the store that a cluster's members share, with the record of
// who is alive and who holds which assignment.
package postgres

import (
	"context"
	"crypto/rand"
	_ "embed" // the schema
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferry/ferry/internal/store"
)

const (
	// creationLock is an advisory lock: "FERY".
	creationLock = 0x46455259
	poolSize     = 8
)

var (
	//go:embed tables.sql
	tables string
	//go:embed procedures.sql
	procedures string
	//go:embed protocol.sql
	protocolCheck string
)

// Store is a store.Backend.
type Store struct {
	// where names the database in errors.
	where   string
	token   string
	timeout time.Duration
	// renewals has one connection, so that Renew waits for nothing else.
	pool, renewals *pgxpool.Pool
	term           term
	hosts          *hosts
	witnesses      witnesses
	// stalled is set from a call that ran out of time, or was not confirmed, until probe succeeds.
	stalled atomic.Bool

	// written is the bytes since the last vacuum, and due wakes the next.
	written    atomic.Int64
	due        chan struct{}
	stopVacuum context.CancelFunc
	vacuuming  sync.WaitGroup

	mu sync.Mutex // guards doubts
	// doubts are the leases of the commits that may yet land.
	doubts map[store.Lease]bool
}

// Open connects, and creates Ferry's tables in the first schema of the search path
// if need be. password, if not nil, is asked at each connect. A call fails once the
// database has been silent for timeout.
func Open(url string, password func() (string, error), timeout time.Duration) (*Store, error) {
	s, err := connect(url, password, timeout)
	if err != nil {
		return nil, err
	}
	if err := s.prepare(); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// Check fails as Open would for a server that is away or unfit, and changes nothing there.
func Check(url string, password func() (string, error), timeout time.Duration) error {
	s, err := connect(url, password, timeout)
	if err != nil {
		return err
	}
	return s.Close()
}

func connect(url string, password func() (string, error), timeout time.Duration) (*Store, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	s := &Store{hosts: hostsOf(&config.ConnConfig.Config), token: rand.Text(), timeout: timeout, doubts: map[store.Lease]bool{}, due: make(chan struct{}, 1)}
	s.where, s.term.life = s.hosts.describe(config.ConnConfig.Database), context.Background()
	s.witnesses.prefix, s.witnesses.confirmed = witnessKeys.From+s.token+"/", map[string]int64{}
	s.configure(config, password)
	single := config.Copy()
	config.MaxConns, single.MaxConns = poolSize, 1
	if s.pool, err = pgxpool.NewWithConfig(context.Background(), config); err != nil {
		return nil, err
	}
	if s.renewals, err = pgxpool.NewWithConfig(context.Background(), single); err != nil {
		s.pool.Close()
		return nil, err
	}
	var life context.Context
	life, s.stopVacuum = context.WithCancel(context.Background())
	s.vacuuming.Go(func() { s.vacuum(life) })
	if err := s.reach(); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) prepare() error {
	// Without arguments this goes as a single message, which commits by itself.
	create := fmt.Sprintf(`DO $create$ BEGIN
		PERFORM pg_advisory_xact_lock(%d);
		IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'ferry_format') THEN
			%s
			%s
			INSERT INTO ferry_format VALUES (%d);
			PERFORM ferry_sync();
		END IF;
		IF (SELECT max(version) FROM ferry_format) = %[4]d AND to_regproc('ferry_same_protocol') IS NULL THEN
			%[5]s
			PERFORM ferry_sync();
		END IF;
	END $create$`, creationLock, tables, procedures, store.Format, protocolCheck)
	const creationTime = 5 * time.Second // it syncs a file for each index
	var version int
	err := s.use(s.pool, s.timeout+creationTime, func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, create); err != nil {
			return err
		}
		if err := conn.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM ferry_format`).Scan(&version); err != nil || version != store.Format {
			return err
		}
		return sweepWitnesses(ctx, conn)
	})
	switch code := sqlState(err); {
	case code == noPrivilege || code == noSchema:
		return errors.Join(err, errors.New("give Ferry's user a schema that it may create tables in, and name it in the URL as search_path"))
	case err == nil && version != store.Format:
		return fmt.Errorf("%s has %w", s.where, store.FormatError(version))
	}
	return err
}

// reach gives each host its turn, if those before it are silent or refuse the login.
func (s *Store) reach() (err error) {
	for range s.hosts.tries {
		if err = s.use(s.pool, s.timeout, func(ctx context.Context, conn *pgx.Conn) error { return conn.Ping(ctx) }); err == nil {
			break
		}
	}
	return err
}

// Token is drawn at random, and stands for this process.
func (s *Store) Token() string { return s.token }

// Free implements store.Backend. The database's disk cannot be seen from here.
func (s *Store) Free() (int64, error) { return math.MaxInt64 / 2, nil }

// Close implements store.Backend. It does not Leave.
func (s *Store) Close() error {
	s.stopVacuum()
	s.vacuuming.Wait()
	s.pool.Close()
	s.renewals.Close()
	return nil
}
