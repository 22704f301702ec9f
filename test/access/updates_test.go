package access

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func TestUpdatesAtOnceAllHold(t *testing.T) {
	t.Parallel()
	b := start(t, guarded)
	_, root := b.connect(as("root"))
	_, err := root.Do(t.Context(), remoting.CreateUser, []byte(`{"password":"`+hush+`clerk"}`), text("username", "clerk"))
	must(t, err)
	const updates = 50
	for name, c := range map[string]struct {
		update func(mark string) *client.Pending
		get    remoting.Code
	}{
		"topic": {func(mark string) *client.Pending {
			return root.Start(remoting.CreateTopic, nil, text("topic", "t"), number("readQueueNums", 1), number("writeQueueNums", 1),
				number("perm", 6), text("attributes", "+"+mark+"=1"))
		}, remoting.GetTopicConfig},
		"group": {func(mark string) *client.Pending {
			return root.Start(remoting.UpdateGroup, fmt.Appendf(nil, `{"groupName":"g","attributes":{"+%s":"1"}}`, mark))
		}, remoting.GetGroupConfig},
		"user": {func(mark string) *client.Pending {
			return root.Start(remoting.UpdateACL, fmt.Appendf(nil, `{"policies":[{"entries":[{"resource":"Topic:%s","actions":["Pub"],"decision":"Allow"}]}]}`, mark),
				text("subject", "User:clerk"))
		}, remoting.GetACL},
	} {
		var calls []*client.Pending
		for i := range updates {
			calls = append(calls, c.update(fmt.Sprint("mark-", i)))
		}
		for _, call := range calls {
			reply, err := call.Wait(t.Context())
			must(t, err)
			must(t, reply.Err())
		}
		reply, err := root.Do(t.Context(), c.get, nil, text("topic", "t"), text("group", "g"), text("subject", "User:clerk"))
		must(t, err)
		if held := strings.Count(string(reply.Body), "mark-"); held != updates {
			t.Errorf("%d of %d updates of a %s hold", held, updates, name)
		}
	}
}
