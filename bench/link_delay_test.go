//go:build linux

package bench

import (
	"net"
	"testing"
	"time"
)

// delayLine forwards TCP from address to upstream, as late as a long line would. It
// does not limit the bandwidth.
func delayLine(b *testing.B, address, upstream string, roundTrip time.Duration) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		b.Fatal(err)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				time.Sleep(roundTrip) // the handshake
				if server, err := net.Dial("tcp", upstream); err == nil {
					go copyLate(server, client, roundTrip/2)
					copyLate(client, server, roundTrip/2)
				}
			}()
		}
	}()
	b.Cleanup(func() { _ = listener.Close() })
}

func copyLate(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		buffer := make([]byte, 256<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction notices a broken connection
	}
	_ = to.Close()
}
