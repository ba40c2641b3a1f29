package servertls

import (
	"crypto/tls"
	"log/slog"
	"sync"
	"time"
)

// rereadAfter keeps a flood of connections from becoming a flood of reads.
const rereadAfter = time.Second

// renewer has the last files that were good together.
type renewer struct {
	files Files
	log   *slog.Logger

	mu        sync.Mutex // guards the fields below
	good      *tls.Config
	readAt    time.Time
	complaint string
}

// Config is for any number of listeners. New connections get renewed files. While
// those cannot be used, as in the middle of a renewal, they get the earlier ones.
func (f Files) Config(log *slog.Logger) (*tls.Config, error) {
	first, mistakes := f.read()
	if mistakes != nil {
		return nil, mistakes[0]
	}
	r := &renewer{files: f, log: log, good: first, readAt: time.Now()}
	r.checkDates()
	return &tls.Config{MinVersion: first.MinVersion, GetConfigForClient: r.current}, nil
}

func (r *renewer) current(*tls.ClientHelloInfo) (*tls.Config, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.readAt) < rereadAfter {
		return r.good, nil
	}
	config, mistakes := r.files.read()
	if r.readAt = time.Now(); mistakes != nil {
		r.complain("the earlier TLS files stay in use", mistakes[0])
		return r.good, nil
	}
	if leaf := config.Certificates[0].Leaf; !leaf.Equal(r.good.Certificates[0].Leaf) {
		r.log.Info("a renewed certificate is in use", "expires", leaf.NotAfter)
	}
	r.good = config
	r.checkDates()
	return r.good, nil
}

// checkDates only warns: an instance that no client can reach still forwards.
func (r *renewer) checkDates() {
	if err := checkDates(r.good.Certificates[0].Leaf, time.Now()); err != nil {
		r.complain("clients cannot connect", Mistake{"cert", err})
	} else {
		r.complaint = ""
	}
}

// complain logs a mistake once.
func (r *renewer) complain(outcome string, m Mistake) {
	if m.Error() != r.complaint {
		r.complaint = m.Error()
		r.log.Warn(outcome, "error", m)
	}
}
