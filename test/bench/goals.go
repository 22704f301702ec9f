package main

// goal bounds Tidemark's figure as a share of a peer's: from below for a rate, and from above for a cost.
type goal struct {
	peer             string
	interval, always float64 // in each mode
}

func against(peer string, share float64) goal { return goal{peer, share, share} }

func (g goal) in(mode string) float64 {
	if mode == always {
		return g.always
	}
	return g.interval
}

var nearLimit = against(limit, 0.65)

// goals are by the names of rows.
var goals = map[string][]goal{
	"send":      {against(apache, 2), against(natsPeer, 2), nearLimit},
	"send-cpu":  {against(apache, 1.0/3), against(natsPeer, 0.6)},
	"small":     {against(apache, 2), nearLimit},
	"queues":    {against(apache, 2), nearLimit},
	"single":    {against(apache, 1), against(natsPeer, 1.1), nearLimit},
	"batch":     {against(kafka, 1), nearLimit},
	"large":     {nearLimit},
	"drain":     {against(apache, 1.25), {natsPeer, 6.4, 6}},
	"drain-cpu": {against(apache, 0.75)},
	"latency":   {against(apache, 0.5)},
	"memory":    {against(apache, 1.0/5)},
	"start":     {against(apache, 1.0/20)},

	"grpc-send":        {against(apache, 3)},
	"grpc-send-cpu":    {against(apache, 1.0/3)},
	"grpc-consume":     {against(apache, 3)},
	"grpc-consume-cpu": {against(apache, 1.0/3)},
}
