package harness

import (
	"io"
	"net"
	"sync"
)

// Balance listens at address, and gives each connection to the next node that accepts it. It knows nothing of leaders.
// It ends connections with a reset, as the nodes do, and so as a balancer that forwards packets would.
// It does the same for the VIP port. Call stop once the clients or the nodes have gone.
func (s *Set) Balance(address string) (stop func(), err error) {
	stopMain, err := s.balance(address, func(n *Node) string { return n.Address })
	if err != nil {
		return nil, err
	}
	stopVIP, err := s.balance(VIP(address), func(n *Node) string { return VIP(n.Address) })
	if err != nil {
		stopMain()
		return nil, err
	}
	return func() {
		stopMain()
		stopVIP()
	}, nil
}

// BalanceGRPC is Balance for the gRPC port.
func (s *Set) BalanceGRPC(address string) (stop func(), err error) {
	return s.balance(address, func(n *Node) string { return n.GRPC })
}

func (s *Set) balance(address string, addressOf func(*Node) string) (stop func(), err error) {
	return Balance(address, func() (targets []string) {
		for _, n := range s.Nodes {
			if !n.Shunned.Load() {
				targets = append(targets, addressOf(n))
			}
		}
		return targets
	})
}

// Balance listens at address, and gives each connection to the next of the current targets that accepts it.
func Balance(address string, targets func() []string) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	var running sync.WaitGroup
	pump := func(from, to net.Conn) {
		_, _ = io.Copy(to, from) // however it ends, both learn of it
		from.Close()
		to.Close()
	}
	carry := func(near net.Conn, turn int) {
		defer near.Close()
		_ = near.(*net.TCPConn).SetLinger(0) // fails only if closed
		now := targets()
		for i := range now {
			if far, err := net.Dial("tcp", now[(turn+i)%len(now)]); err == nil {
				running.Go(func() { pump(far, near) })
				pump(near, far)
				return
			}
		}
	}
	running.Go(func() {
		for turn := 0; ; turn++ {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { carry(near, turn) })
		}
	})
	return func() {
		listener.Close()
		running.Wait()
	}, nil
}
