package routes

import (
	"fmt"
	"testing"
)

// Limit: Registered brokers
// Limit: Addresses under one broker name
func TestBrokersThatHaveGoneLeaveAllTheRoom(t *testing.T) {
	r := newRig(t)
	for round := range 2 {
		for i := range 1000 {
			r.register(offer(fmt.Sprint(round, "-", i), "b:1", 1), nil)
		}
		r.register(offer("more", "b:1", 1), ErrFull)
		for id := range int64(16 + 1) {
			slave := offer(fmt.Sprint(round, "-0"), fmt.Sprint("b:", id+1), 1)
			slave.ID = id
			r.register(slave, map[int64]error{16: ErrFull}[id])
		}
		r.Disconnect(1)
	}
}
