package harness

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
)

// switchboard gives a node one address for all its peers, as "broker cluster add" wants, and still has each
// peer's connections cross that peer's Link. It tells them apart by the greeting with which they begin.
func switchboard(linkFrom func(name string) *Link) (net.Listener, error) {
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		return nil, err
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go putThrough(near, linkFrom)
		}
	}()
	return listener, nil
}

func putThrough(near net.Conn, linkFrom func(name string) *Link) {
	defer near.Close()
	var seen bytes.Buffer
	var greeting struct{ From struct{ Name string } }
	var head [5]byte // the frame's kind and size
	in := io.TeeReader(near, &seen)
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return
	}
	if json.NewDecoder(io.LimitReader(in, int64(binary.BigEndian.Uint32(head[1:])))).Decode(&greeting) != nil {
		return
	}
	link := linkFrom(greeting.From.Name)
	if link == nil {
		return
	}
	far, err := net.Dial("tcp", link.Address)
	if err != nil {
		return
	}
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, io.MultiReader(&seen, near)) // either end may hang up
	}()
	_, _ = io.Copy(near, far)
}
