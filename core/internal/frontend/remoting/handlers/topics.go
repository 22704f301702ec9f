package handlers

import (
	"fmt"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func (h *Handlers) createTopic(c caller, req *transport.Request) error {
	r := req.Read()
	config := topics.Config{
		Name:        r.String("topic"),
		ReadQueues:  r.Int("readQueueNums"),
		WriteQueues: r.Int("writeQueueNums"),
		Perm:        topics.Perm(r.Int("perm")),
		SysFlag:     r.OptionalInt("topicSysFlag", 0),
		Order:       r.OptionalBool("order", false),
		Attributes:  map[string]string{},
	}
	changes := r.OptionalString("attributes")
	if !changeAttributes(config.Attributes, changes) {
		r.Reject("attributes", "a list like +name=value,-name")
	}
	if err := r.Err(); err != nil {
		return err
	}
	return h.updateTopic(c, config, func(attributes map[string]string) map[string]string {
		changeAttributes(attributes, changes)
		return attributes
	})
}

func (h *Handlers) updateTopic(c caller, config topics.Config, edit func(attributes map[string]string) map[string]string) error {
	config.Creator = c.Creator()
	if err := h.Cluster.PrepareTopic(config); err != nil {
		return err
	}
	if topics.EditsReserve(edit) {
		return c.NoteCreation(h.Keeper.UpdateTopic(config, edit, c.String()))
	}
	return c.NoteCreation(h.Topics.Update(config, edit))
}

func (h *Handlers) createTopics(c caller, req *transport.Request) error {
	var body struct {
		Topics []topicConfig `json:"topicConfigList"`
	}
	if err := remoting.Unmarshal(req.Body, &body); err != nil {
		return err
	}
	return updateEach(body.Topics, "topics", func(t topicConfig) (string, error) {
		config := topics.Config{Name: t.Name, ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues, Perm: t.Perm, SysFlag: t.SysFlag, Order: t.Order}
		return t.Name, h.updateTopic(c, config, editAttributes(t.Attributes))
	})
}

// maxUpdates bounds a list of topics or groups. Each waits for the disk.
const maxUpdates = 10_000

// updateEach lets a bad item cost only itself. The error names the first, and counts the others.
func updateEach[T any](list []T, what string, update func(T) (name string, err error)) error {
	if len(list) > maxUpdates {
		return remoting.Errorf(remoting.InvalidParameter, "the list has %d %s, and the limit is %d", len(list), what, maxUpdates)
	}
	var first error
	refused := 0
	for _, item := range list {
		if name, err := update(item); err != nil {
			if refused++; first == nil {
				first = fmt.Errorf("the first is %.150q: %w", name, err)
			}
		}
	}
	if first == nil {
		return nil
	}
	return fmt.Errorf("%d of %d %s were refused, and the rest stored; %w", refused, len(list), what, first)
}

// editAttributes applies changes as a request's body has them: +name sets one and -name removes it.
func editAttributes(changes map[string]string) func(map[string]string) map[string]string {
	return func(attributes map[string]string) map[string]string {
		for change, value := range changes {
			if name, ok := strings.CutPrefix(change, "-"); ok {
				delete(attributes, name)
			} else {
				attributes[strings.TrimPrefix(change, "+")] = value
			}
		}
		return attributes
	}
}

func (h *Handlers) deleteTopic(c caller, req *transport.Request) error {
	r := req.Read()
	name := r.String("topic")
	if err := r.Err(); err != nil {
		return err
	}
	return h.audit(c, h.Consumers.DeleteTopic(name, c.String()), "deleted a topic", "topic", name)
}

// changeAttributes applies changes as mqadmin writes them, and reports whether they were well formed.
func changeAttributes(attributes map[string]string, changes string) bool {
	for change := range strings.FieldsFuncSeq(changes, func(r rune) bool { return r == ',' }) {
		name, value, hasValue := strings.Cut(change[1:], "=")
		switch {
		case name != "" && change[0] == '+' && hasValue:
			attributes[name] = value
		case name != "" && change[0] == '-' && !hasValue:
			delete(attributes, name)
		default:
			return false
		}
	}
	return true
}
