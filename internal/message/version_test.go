package message

import "testing"

func TestVersionName(t *testing.T) {
	for ordinal, want := range map[int]string{
		-1: "BEFORE_V4", 212: "V4_0_0_SNAPSHOT", 355: "V4_7_1", 409: "V4_9_8", 413: "V5_0_0", 513: "V5_5_0", 611: "V5_9_9", 612: "HIGHER_VERSION",
	} {
		if got := VersionName(ordinal); got != want {
			t.Errorf("%d is %s, want %s", ordinal, got, want)
		}
	}
}
