package servers

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"syscall"
)

const (
	loopback = "127.0.0.1"

	// Below the ephemeral range, where a client's connection could take a stopped server's port.
	firstPort, lastPort = 16000, 32767
)

var reservations struct {
	sync.Mutex
	sockets []net.PacketConn
}

// FreePort returns a loopback TCP port that no other caller gets while this process lives. Holding
// the UDP port of the same number reserves it against the test programs that run beside this one.
// It panics if it finds none.
func FreePort() int {
	reservations.Lock()
	defer reservations.Unlock()
	for _, offset := range rand.Perm(lastPort - firstPort) {
		port := firstPort + offset
		socket, err := net.ListenPacket("udp", address(port))
		if err != nil {
			continue
		}
		reservations.sockets = append(reservations.sockets, socket)
		if canBind(port) {
			return port
		}
	}
	panic("servers: no free port on " + loopback)
}

// canBind keeps forks out meanwhile. A child has a copy of each socket until it execs, and would keep the port taken.
func canBind(port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(socket)
	return syscall.Bind(socket, &syscall.SockaddrInet4{Addr: netip.MustParseAddr(loopback).As4(), Port: port}) == nil
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// dial succeeds if something listens on the port.
func dial(ctx context.Context, port int) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address(port))
	if err != nil {
		return err
	}
	return conn.Close()
}
