package testpeer

import "syscall"

// child has a process get a signal when the test binary dies.
func child(orphaned syscall.Signal, asNobody bool) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Pdeathsig: orphaned}
	if asNobody {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}
