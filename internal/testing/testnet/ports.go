// Package testnet gives tests ports, certificates and a link that they can break.
package testnet

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
)

// Ports lie below the range that outgoing connections use, or one of those could
// take a broker's port while the broker is down.
const (
	firstPort = 12000
	blocks    = 2000
	blockSize = 10
)

// ReservePorts finds ten free ports in a row on loopback, and keeps them from
// other tests, in any process, until release is called.
func ReservePorts() (first int, release func(), err error) {
	dir := filepath.Join(os.TempDir(), "ferry-test-ports-"+strconv.Itoa(os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return 0, nil, err
	}
	for _, block := range rand.Perm(blocks) {
		first = firstPort + block*blockSize
		lock := flock.New(filepath.Join(dir, strconv.Itoa(first)))
		if held, _ := lock.TryLock(); held && free(first) {
			return first, sync.OnceFunc(func() { _ = lock.Close() }), nil
		}
		_ = lock.Close()
	}
	return 0, nil, errors.New("no free ports on loopback")
}

func free(first int) bool {
	for port := first; port < first+blockSize; port++ {
		if !canBind(port) {
			return false
		}
	}
	return true
}

// canBind does not listen. A process that is being started has copies of all sockets
// for a moment, and a copy that listens would keep the port taken.
func canBind(port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Close(socket) }()
	return syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) == nil &&
		syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}) == nil
}

// Ports reserves ten ports until the test ends, and gives the first.
func Ports(t testing.TB) int {
	t.Helper()
	first, release, err := ReservePorts()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return first
}

// Address is a port's address on loopback.
func Address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
