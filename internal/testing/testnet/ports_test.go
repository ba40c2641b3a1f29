package testnet

import (
	"context"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"
)

func TestAReservedPortIsFreeWhileProcessesStart(t *testing.T) {
	var starting sync.WaitGroup
	defer starting.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for range 4 {
		starting.Go(func() {
			for ctx.Err() == nil {
				_ = exec.Command(os.Args[0], "-test.run=^$").Run() // only its start matters
			}
		})
	}
	for range 300 {
		first, release, err := ReservePorts()
		if err != nil {
			t.Fatal(err)
		}
		listener, err := net.Listen("tcp", Address(first+blockSize-1))
		if err != nil {
			t.Fatal(err)
		}
		_ = listener.Close()
		release()
	}
}

func TestAPortThatIsListenedOnIsNotFree(t *testing.T) {
	first := Ports(t)
	listener, err := net.Listen("tcp", Address(first+blockSize-1))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if free(first) {
		t.Error("its block counts as free")
	}
}
