package message

import "fmt"

// VersionName gives the name of an ordinal of Apache's MQVersion, such as V4_9_8.
// From 4.0.0 on, each version has a snapshot and a release. Earlier ones follow no rule.
func VersionName(ordinal int) string {
	const first, last = 212, 611 // V4_0_0_SNAPSHOT, V5_9_9
	switch n := (ordinal - first) / 2; {
	case ordinal < first:
		return "BEFORE_V4"
	case ordinal > last:
		return "HIGHER_VERSION"
	case ordinal%2 == 0:
		return VersionName(ordinal+1) + "_SNAPSHOT"
	default:
		return fmt.Sprintf("V%d_%d_%d", 4+n/100, n/10%10, n%10)
	}
}
