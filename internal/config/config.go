// Package config reads broker.toml.
package config

import (
	"log/slog"
	"time"
)

// FileName is the file that commands look for in the working directory.
const FileName = "broker.toml"

// Config is a checked broker.toml with its defaults filled in. Load and Parse
// make its paths absolute.
type Config struct {
	File string // where Load read it; empty otherwise
	Dir  string // where relative paths start, and where plugins run

	DataDir        string
	Listen         Listen
	Storage        Storage
	Archive        Archive
	Journal        Journal
	Messages       Messages
	Transactions   Transactions
	Policy         Policy
	Plugins        map[string]Plugin // by name; always includes the bundled policies
	Tracing        Tracing
	Log            Log
	Cluster        Cluster
	Replication    *Replication // nil on a single node
	ACL            ACL
	TLS            TLS
	Token          Secret // the admin port's; see ReadToken
	NamedTokens    map[string]NamedToken
	MaxConnections int   // on the clients' ports together
	MemoryBudget   int64 // 0 if it is not set; see Budget

	givenNode string         // in place of replication.node
	tree      map[string]any // File as it was read
}

// Listen holds host:port addresses. Port 0 asks the system for a free port.
type Listen struct {
	NameServer    string
	Broker        string
	VIP           string // an address, Off, or empty for the broker's port less 2
	GRPC          string // an address, Off, or empty for DefaultGRPC if that is free
	Admin         string
	AdminHosts    []string // further names by which the admin port may be called
	Advertise     string   // what routes and message ids name; empty means Broker
	AdvertiseGRPC string   // what routes name as this node's gRPC endpoint; empty to infer that
}

// DefaultGRPC is where RocketMQ 5's SDKs are served if the file does not say.
const DefaultGRPC = "127.0.0.1:8081"

// The values of Storage.Fsync.
const (
	FsyncAlways   = "always"
	FsyncInterval = "interval"
)

// Storage is how messages are kept. Sizes are in bytes.
type Storage struct {
	Fsync        string
	SyncInterval time.Duration
	SegmentSize  int64
	MinFree      int64
	Keeping
}

// Journal bounds the record of decisions.
type Journal struct {
	Retention    time.Duration
	MaxDecisions int
}

// Messages is what producers may send.
type Messages struct {
	DelayLevels      []time.Duration // level 1 first; never empty
	MaxDelay         time.Duration
	MaxBody          int64
	AutoCreateTopics bool
	DefaultQueues    int
}

// Transactions is how the broker asks about half messages.
type Transactions struct {
	FirstCheck    time.Duration
	CheckInterval time.Duration
	MaxChecks     int
}

// Policy chooses among Config.Plugins. Every name in it is a key of that map.
type Policy struct {
	Use    string
	Shadow string // empty if none
	Rules  []Rule
}

// Rule gives the groups and topics that match it a policy of their own, a shadow, or both.
type Rule struct {
	Group  string // a pattern of path.Match; empty for every group
	Use    string // empty to leave that to later rules
	Topic  string // the same as Group, but a rule that has one matches no question about a whole group
	Shadow string // the same as Use
}

// Plugin is a policy's program and options. Exactly one of Builtin and Command is set.
type Plugin struct {
	Builtin   string
	Command   []string
	SHA256    string         // of Command[0], in lower-case hex; empty if unchecked
	Options   map[string]any // can always be written as JSON
	Env       map[string]string
	MutualTLS bool
	Timeout   time.Duration // for one call
}

// The values of Tracing.OTLPProtocol.
const (
	ProtocolHTTP = "http"
	ProtocolGRPC = "grpc"
)

// Tracing is where spans go. An empty OTLP field leaves it to the OTEL_* variables.
type Tracing struct {
	OTLPEndpoint string
	OTLPProtocol string
	File         string
	TraceURL     string // of the page that shows a trace, with {trace_id} in place of its id
}

// The values of Log.Format.
const (
	FormatText = "text"
	FormatJSON = "json"
)

// Log is how the broker logs.
type Log struct {
	Level  slog.Level
	Format string
}

// Cluster is how the broker names itself in routes, and reaches other brokers.
type Cluster struct {
	Name       string
	BrokerName string
	Zone       string // that it registers in with Apache's name servers; empty for none
	// NameServers are those that the broker registers with, as host:port. It may list its own.
	NameServers []string
	User        string // the one of ACL.Users as whom it calls other brokers and name servers; empty if none
	CAFile      string // if set, it calls them over TLS, and trusts these certificates
}

// Bundled returns the names of the policies that are built into the broker.
func Bundled() []string { return []string{"legacy", "maxoffset", "timestamp"} }

// DefaultPolicy decides unless another is chosen, and answers the calls that
// another does not offer.
const DefaultPolicy = "maxoffset"

// Default returns what an empty broker.toml in the working directory means,
// with its paths still relative.
func Default() *Config {
	const s, m, h = time.Second, time.Minute, time.Hour
	c := &Config{
		Dir:     ".",
		DataDir: "data",
		Listen:  Listen{NameServer: "127.0.0.1:9876", Broker: "127.0.0.1:10911", Admin: "127.0.0.1:8091"},
		Storage: Storage{
			Fsync: FsyncAlways, SyncInterval: 100 * time.Millisecond, SegmentSize: 512 << 20, MinFree: 1 << 30,
			Keeping: Keeping{Retention: 72 * h, EraseWithin: 24 * h},
		},
		Archive: defaultArchive(),
		Journal: Journal{Retention: 30 * 24 * h, MaxDecisions: 1_000_000},
		Messages: Messages{
			DelayLevels: []time.Duration{
				s, 5 * s, 10 * s, 30 * s, m, 2 * m, 3 * m, 4 * m, 5 * m, 6 * m, 7 * m, 8 * m, 9 * m, 10 * m, 20 * m, 30 * m, h, 2 * h,
			},
			MaxDelay: 365 * 24 * h, MaxBody: 4 << 20, AutoCreateTopics: true, DefaultQueues: 8,
		},
		Transactions: Transactions{FirstCheck: 6 * s, CheckInterval: 30 * s, MaxChecks: 15},
		Policy:       Policy{Use: DefaultPolicy},
		Plugins:      map[string]Plugin{},
		Log:          Log{Level: slog.LevelInfo, Format: FormatText},
		Cluster:      Cluster{Name: "DefaultCluster", BrokerName: "broker-a"},
		TLS:          TLS{Clients: TLSPermissive, Admin: true},

		MaxConnections: 50_000,
	}
	for _, name := range Bundled() {
		p := DefaultPlugin()
		p.Builtin = name
		c.Plugins[name] = p
	}
	return c
}

// DefaultPlugin returns the settings that a [plugin.NAME] table starts from.
func DefaultPlugin() Plugin { return Plugin{MutualTLS: true, Timeout: 2 * time.Second} }
