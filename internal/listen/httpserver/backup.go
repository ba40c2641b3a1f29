package httpserver

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/ferry/ferry/internal/listen/metrics"
	"github.com/ferry/ferry/internal/listen/webio"
)

// download is an answer that writes itself, since it is not JSON.
type download func() error

func (c *call) deliver(write download) error {
	c.w.Header().Set("X-Content-Type-Options", "nosniff")
	c.w.Header().Set("Cache-Control", "no-store")
	_ = c.control.SetWriteDeadline(time.Now().Add(webio.Timeout))
	return write()
}

func (c *call) showMetrics() (download, error) {
	return func() error {
		c.metrics.ServeHTTP(c.w, c.r)
		return nil
	}, nil
}

func (s *Server) moment() metrics.Moment {
	room, _ := s.operator.DB.Room() // none, if it fails
	moment := metrics.Moment{Status: s.operator.HeldStatus(), Room: room, Quota: s.operator.DB.Quota(), Latencies: s.operator.Engine.Latencies()}
	if m, err := s.operator.Member(); err == nil {
		moment.Cluster = new(m.Status())
	}
	if s.parts.Expiries != nil {
		moment.Expiries = s.parts.Expiries()
	}
	return moment
}

const backupMedia = "application/octet-stream"

func (c *call) backUp() (download, error) {
	const patience = 30 * time.Second
	waiting, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	if c.backups.Acquire(waiting, 1) != nil {
		return nil, cmp.Or(c.ctx.Err(), refuse(http.StatusServiceUnavailable, "another backup is under way, and this one has waited %s; try again", patience))
	}
	file, err := c.operator.Backup(c.ctx)
	if err != nil {
		c.backups.Release(1)
		return nil, err
	}
	discard := func() {
		_, _ = file.Close(), os.Remove(file.Name()) // or else the next start or the system removes it
		c.backups.Release(1)
	}
	size, err := file.Seek(0, io.SeekEnd)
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
		for sent := int64(0); sent < size && err == nil; sent += webio.Piece {
			_ = c.control.SetWriteDeadline(time.Now().Add(webio.Timeout))
			_, err = io.Copy(c.w, io.NewSectionReader(file, sent, webio.Piece))
		}
		return err
	}, nil
}
