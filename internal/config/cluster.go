package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ferry/ferry/adapters"
)

// Cluster is what makes an instance a member of one.
type Cluster struct {
	// URL is PostgreSQL's. It may hold a password, so show only String.
	URL string `json:"-"`
	// Password, if it is set, replaces the URL's.
	Password adapters.Secret
	// Name is empty if it is not set.
	Name  string
	Lease time.Duration
	// Advertise is where other members reach Listen.HTTP. It is empty if it is not set.
	Advertise string
}

// String gives the URL without its login and its parameters, since both can hold secrets.
func (c Cluster) String() string {
	parts := databaseURL.FindStringSubmatch(c.URL)
	if parts == nil {
		return "postgres://…"
	}
	return parts[1] + parts[2]
}

// GoString keeps the password out of %#v.
func (c Cluster) GoString() string { return c.String() }

// databaseURL takes an "@" only at the end of the login. Any other means that a part
// of the password would be taken for a host or a database, and shown.
var databaseURL = regexp.MustCompile(`^(postgres(?:ql)?://)(?:[^@/?]*@)?([^@?]*)(?:\?[^@]*)?$`)

const (
	defaultLease = 10 * time.Second
	maxLease     = 5 * time.Minute
)

var (
	storeKeys = section(
		field("url", reader[string]{form{about: "a URL"}, (*loader).readDatabaseURL}, func(c *Cluster) *string { return &c.URL }),
		field("password", secretText, func(c *Cluster) *adapters.Secret { return &c.Password }),
		field("password_file", secretFile, func(c *Cluster) *adapters.Secret { return &c.Password }),
	)
	clusterKeys = section(
		field("name", instanceName, func(c *Cluster) *string { return &c.Name }),
		field("lease", unlessBlank(reader[time.Duration]{duration(0).form, readLease}), func(c *Cluster) *time.Duration { return &c.Lease }),
		field("advertise", advertised, func(c *Cluster) *string { return &c.Advertise }),
	)
)

// readStore makes a cluster even of a store with a mistake, so that the keys which need
// one are not reported too.
func readStore(l *loader, n *node, d *document) {
	if n.kind == emptyNode || n.kind == mapNode && len(n.children) == 0 {
		return
	}
	d.Cluster = &Cluster{Lease: defaultLease}
	storeKeys.read(l, n, d.Cluster)
	l.outrightOrFile(n, "password")
	if n.child("url") == nil && !n.anyFailed() && !l.incomplete {
		l.report(n, "has no url; add one, such as url: postgres://ferry@host:5432/ferry")
	}
}

// inCluster reports n, unless it is empty, if there is no cluster.
func (l *loader) inCluster(n *node) bool {
	if l.document.Cluster == nil && n.kind != emptyNode && !l.incomplete {
		l.report(n, "is only for a cluster, whose members share PostgreSQL; set store.url in the config file, or remove the key")
	}
	return l.document.Cluster != nil
}

func (l *loader) readDatabaseURL(n *node, url *string) {
	const example = "postgres://ferry@host:5432/ferry"
	text, ok := l.scalar(n, "a URL, such as "+example, asURL)
	if !ok {
		return
	}
	*url = strings.TrimSpace(text)
	if scheme, rest, isURL := strings.Cut(*url, "://"); isURL {
		*url = strings.ToLower(scheme) + "://" + rest
	}
	if !strings.HasPrefix(*url, "postgres://") && !strings.HasPrefix(*url, "postgresql://") {
		l.report(n, "is not a URL of PostgreSQL; write it like %s, or for SQLite set data in place of store", example)
		return
	}
	if !databaseURL.MatchString(*url) {
		l.report(n, `has a login or a parameter with "@", "/" or "?" in it; write those as %%40, %%2F and %%3F, or use store.password`)
		return
	}
	// The error itself may quote the password.
	parsed, err := pgconn.ParseConfig(*url)
	if unread, isFile := errors.AsType[*fs.PathError](err); isFile {
		l.report(n, "names a file that cannot be read: %v; give its whole path", unread.Err)
	} else if err != nil {
		l.report(n, `cannot be read; write it like %s?sslmode=require, check the port and each parameter's value, and write "%%" as %%25`, example)
	} else {
		l.keepSecret(parsed.Password)
	}
}

func readLease(l *loader, n *node, lease *time.Duration) {
	if duration(time.Second).read(l, n, lease); *lease > maxLease {
		l.report(n, "%s is too long; write 5m or less", n.shown())
	}
}

var advertised = parsed("an address, such as ferry-1.example.com:7380", func(s string) (string, error) {
	if s == "" {
		return "", nil
	}
	host, port, _ := net.SplitHostPort(s) // parseAddress reports it
	ip, _ := netip.ParseAddr(host)
	if _, err := parseAddress(s); err != nil || host == "" || ip.IsUnspecified() || strings.Trim(port, "0") == "" {
		return "", errors.New("is not an address that another member can connect to; write this host's name and a port, such as ferry-1.example.com:7380")
	}
	return s, nil
})

// becomeMember takes away the data folder, and names the member.
func (l *loader) becomeMember(root *node) {
	d := l.document
	if d.Cluster == nil {
		return
	}
	for _, n := range []*node{root.child("data"), root.child("disk").child("min_free")} {
		if n != nil && !n.blank {
			l.report(n, "does nothing with store.url, since a member keeps nothing on its own disk; remove the key")
		}
	}
	d.Data, d.MinFree = "", 0
	if d.Name != "" || root.find("name").failed {
		return
	}
	var err error
	if d.Name, err = os.Hostname(); err == nil {
		err = CheckName(d.Name)
	}
	if err != nil {
		l.add(Mistake{root.file, 0, "name", fmt.Sprintf("is not set, and the host's name will not do (%v); set it", err)})
	}
}

// RevealPassword is nil if the password is left to the URL and to PostgreSQL's own files.
func (c *Cluster) RevealPassword() func() (string, error) {
	if !c.Password.IsSet() {
		return nil
	}
	return c.Password.Reveal
}
