package instance

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// limitUnsent keeps a write to a slow client from standing still until megabytes of the kernel's buffer have
// emptied. Ferry would take that for a client that has stopped reading. Accepted sockets inherit the limit.
func limitUnsent(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 128<<10) // a sandbox may lack it
	})
}
