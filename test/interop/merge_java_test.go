//go:build java

package interop

import "testing"

func TestEveryClientInOneGroup(t *testing.T) {
	s := newScene(t, golang)
	s.tidemarkOnly(mixed)
	s.createTopic(4)
	var wishes []wish
	for _, client := range everyClient {
		wishes = append(wishes, s.with(client).wantTag("for-"+client))
	}
	s.checkIncident4(s.producer(), wishes...)
}
