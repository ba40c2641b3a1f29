//go:build !linux

package testpeer

import "syscall"

// child can do nothing here, which is why Need asks for Linux.
func child(syscall.Signal, bool) *syscall.SysProcAttr { return nil }
