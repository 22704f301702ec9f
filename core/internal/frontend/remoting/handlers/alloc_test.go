//go:build !race

package handlers_test

import (
	"bytes"
	"net"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/core"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func TestRoutineRequestsDoNotAllocate(t *testing.T) {
	t.Setenv("SECRET", "secret")
	const user = "acl.user.shop = { secret_env = 'SECRET', admin = true"
	shop := remoting.NewSigner("shop", "secret")
	t.Run("unsigned", func(t *testing.T) { checkAllocations(t, "", nil) })
	t.Run("signed", func(t *testing.T) { checkAllocations(t, user+" }", shop) })
	t.Run("within a quota", func(t *testing.T) {
		checkAllocations(t, user+", send_rate = '1GiB', pull_rate = '1GiB', max_connections = 1 }", shop)
	})
}

func checkAllocations(t *testing.T, toml string, signer *remoting.Signer) {
	broker, err := core.Start(t.Context(), core.Options{TOML: "storage.min_free = '1MiB'\n" + toml, Dir: t.TempDir(), FreePorts: true})
	mt.Must(t, err)
	t.Cleanup(func() { mt.Must(t, broker.Close()) })
	socket, err := net.Dial("tcp", broker.Address())
	mt.Must(t, err)
	defer socket.Close()
	replies, reply := remoting.NewStream(socket, 64<<10), new(remoting.Command)
	frame := func(code remoting.Code, flag int32, fields string) []byte {
		pairs := strings.FieldsFunc(fields, func(r rune) bool { return r == ' ' || r == '=' })
		return remoting.AppendFrame(nil, remoting.Header{Code: code, Flag: flag}, []byte("body"), signer.Sign([]byte("body"), textFields(pairs))...)
	}
	const count, queue = 256, "consumerGroup=g topic=orders queueId=0 "
	pull := frame(remoting.PullMessage, 0, queue+"queueOffset=0 maxMsgNums=1 sysFlag=4 subscription=*")
	for _, c := range []struct {
		name   string
		frames []byte
	}{
		{"send", frame(remoting.SendMessageV2, 0, sendToOrders+" i=UNIQ_KEY\x01id\x02")},
		{"commit and pull", append(frame(remoting.UpdateConsumerOffset, remoting.FlagOneway, queue+"commitOffset=0"), pull...)},
	} {
		name, input := c.name, bytes.Repeat(c.frames, count)
		run := func() {
			_, err := socket.Write(input)
			for i := 0; i < count && err == nil; i++ {
				var next []byte
				if next, err = replies.Next(); err == nil {
					err = reply.Decode(next)
				}
			}
			mt.Must(t, err)
		}
		mt.Eventually(t, "a served "+name, func() bool { run(); return reply.Code == remoting.Success })
		// The log allocates for each batch that it writes.
		allocations := testing.AllocsPerRun(20, run)
		if t.Log(name, allocations); allocations >= count {
			t.Errorf("%v allocations for %d times %s", allocations, count, name)
		}
	}
}
