package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// An operator's question goes from broker to broker by the clients' port, since an admin port is usually on loopback.

// Tidemarks names the other brokers of this cluster that are not known to be Apache's, whether they are up or not.
// The list is not complete if no name server answered: it then has only the brokers that this one has met.
func (m *Member) Tidemarks(ctx context.Context) (names []string, complete bool) {
	complete = m.surveyPatiently(ctx)
	for _, b := range m.known() {
		if !b.Apache && b.Cluster == m.self.Cluster {
			names = append(names, b.Name)
		}
	}
	return names, complete
}

// Others names all other brokers of this cluster, as they were last seen. It asks nobody.
func (m *Member) Others() (names []string) {
	for _, b := range m.known() {
		if b.Cluster == m.self.Cluster {
			names = append(names, b.Name)
		}
	}
	return names
}

// Apaches names those of Others that have shown that they are no Tidemarks.
func (m *Member) Apaches() (names []string) {
	for _, b := range m.known() {
		if b.Apache && b.Cluster == m.self.Cluster {
			names = append(names, b.Name)
		}
	}
	return names
}

// Call puts an operator's request to another broker. The error wraps errors.ErrUnsupported if that is no Tidemark.
func (m *Member) Call(ctx context.Context, name string, request, result any) error {
	brokers := m.known()
	at := slices.IndexFunc(brokers, func(b broker) bool { return b.Name == name })
	if at < 0 {
		return errors.New("it is not known here")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := m.pool.call(ctx, brokers[at].Address, remoting.CallAdmin, request, result, remoting.String("brokerName", name))
	if remoting.HasCode(err, remoting.NotSupported) {
		m.setApache(name, true)
		return errors.ErrUnsupported
	}
	return err
}
