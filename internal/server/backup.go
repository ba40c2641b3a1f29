package server

import (
	"io"
	"os"
	"strconv"
	"time"

	"github.com/ferry/ferry/internal/backup"
	"github.com/ferry/ferry/internal/metrics"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// download is an answer that writes itself, since it is not JSON.
type download func() error

func (c *call) deliver(write download) error {
	c.w.Header().Set("X-Content-Type-Options", "nosniff")
	c.w.Header().Set("Cache-Control", "no-store")
	_ = c.control.SetWriteDeadline(time.Now().Add(writeTimeout))
	return write()
}

func (c *call) showMetrics() (download, error) {
	return func() error {
		c.metrics.ServeHTTP(c.w, c.r)
		return nil
	}, nil
}

func (s *Server) moment() metrics.Moment {
	room, _ := s.db.Room() // none, if it fails
	moment, destinations := metrics.Moment{Room: room, Quota: s.db.Quota()}, s.parts.Broker.Statuses
	// A member shows only what it holds, so that sums over the members are right.
	if m := s.parts.Cluster; m != nil {
		moment.Cluster, destinations = new(m.Status()), m.HeldStatuses
	}
	if s.parts.Expiries != nil {
		moment.Expiries = s.parts.Expiries()
	}
	moment.Status = s.statusOf(s.heldForwarders())
	moment.Queues, moment.Topics = s.sort(destinations())
	return moment
}

const backupMedia = "application/octet-stream"

func (c *call) backUp() (download, error) {
	// One at a time, since each takes as much of the disk as the store does.
	if err := c.awaitTurn(c.backups, 1, "another backup is under way"); err != nil {
		return nil, err
	}
	scratch := func() (*os.File, error) { return sqlite.Scratch(c.parts.Data) }
	fill := func(file *os.File) error { return backup.Make(c.ctx, c.parts.Data, file, c.db.Promise) }
	if m := c.parts.Cluster; m != nil {
		scratch = func() (*os.File, error) { return os.CreateTemp("", "ferry-backup-") }
		fill = func(file *os.File) error { return backup.MakeFrom(c.ctx, m.Database(), file) }
	}
	file, err := scratch()
	if err != nil {
		c.backups.Release(1)
		return nil, err
	}
	discard := func() {
		_, _ = file.Close(), os.Remove(file.Name()) // or else the next start or the system removes it
		c.backups.Release(1)
	}
	var size int64
	if err = fill(file); err == nil {
		size, err = file.Seek(0, io.SeekEnd)
	}
	if err != nil {
		discard()
		return nil, err
	}
	c.record("bytes", size)
	return func() (err error) {
		defer discard()
		header := c.w.Header()
		header.Set("Content-Type", backupMedia)
		header.Set("Content-Length", strconv.FormatInt(size, 10))
		header.Set("Content-Disposition", `attachment; filename="ferry.backup"`)
		for sent := int64(0); sent < size && err == nil; sent += writePiece {
			_ = c.control.SetWriteDeadline(time.Now().Add(writeTimeout))
			_, err = io.Copy(c.w, io.NewSectionReader(file, sent, writePiece))
		}
		return err
	}, nil
}
