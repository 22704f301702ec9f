//go:build long

package kubernetes

import "testing"

// The two new pods wait for the old one, so the rolling upgrade never reaches it. The manual says to delete it.
func TestFromOneNodeToThree(t *testing.T) {
	c := startCluster(t, 1)
	app := c.startApp()
	c.revise(3)
	c.start(1)
	c.start(2)
	c.delete(0)
	c.start(0)
	for i := range 3 {
		c.awaitReady(i)
	}
	check(t, c.runHook())
	app.checkNothingIsLost()
}
