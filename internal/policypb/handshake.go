// Package policypb is the wire form of the policy contract: the code generated
// from pluginapi/proto, and the constants that both ends must agree on.
package policypb

import "github.com/hashicorp/go-plugin"

// Handshake is what a broker and a plugin check before they talk. Its version
// is that of the .proto's package.
var Handshake = plugin.HandshakeConfig{
	ProtocolVersion:  1,
	MagicCookieKey:   "TIDEMARK_PLUGIN",
	MagicCookieValue: "policy",
}

// PluginName is the one entry of go-plugin's plugin set.
const PluginName = "policy"

// The limits that the .proto states.
const (
	MaxFactsBytes  = 64 << 20
	MaxAnswerBytes = 4 << 20
	MaxTextBytes   = 1024
	MaxConflicts   = 100
	MaxSpans       = 64
	MaxSpanItems   = 32 // attributes, and events, of one span
)
