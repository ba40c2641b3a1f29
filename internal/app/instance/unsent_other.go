//go:build !linux

package instance

import "syscall"

func limitUnsent(_, _ string, _ syscall.RawConn) error { return nil }
