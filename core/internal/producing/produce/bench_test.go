//go:build unix

package produce_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
)

// BenchmarkSend reports the whole process's CPU time per 1 KiB send, with 256 in
// flight, from the checks to the acknowledgement. It leaves out the network. Each
// message has an id and one key of its own.
func BenchmarkSend(b *testing.B) {
	for _, mode := range []string{"unindexed", "indexed"} {
		b.Run(mode, func(b *testing.B) {
			const id, key = "7F000001000018B4AAC2<--number-->", "order-<--number-->"
			r := mt.Start(b, mt.Options{})
			send := mt.Request("bench", "", "UNIQ_KEY", id, "KEYS", key, "TAGS", "paid", "WAIT", "true")
			send.Body = make([]byte, 1024)
			_, _ = rand.NewChaCha8([32]byte{}).Read(send.Body)
			inID := send.Properties[bytes.IndexByte(send.Properties, '<'):]
			inKey := send.Properties[bytes.LastIndexByte(send.Properties, '<'):]

			inFlight := make(chan struct{}, 256)
			done := store.WaiterFunc(func(_ []store.Placement, err error) {
				if err != nil {
					b.Error(err)
				}
				<-inFlight
			})
			b.ReportAllocs()
			b.ResetTimer()
			start := mt.CPU(b)
			for i := range b.N {
				var number [8]byte
				binary.BigEndian.PutUint64(number[:], uint64(i))
				hex.Encode(inID, number[2:])
				hex.Encode(inKey, number[2:])
				send.Queue = int32(i % 4)
				draft, err := r.Producer.Prepare(send)
				if err == nil {
					if mode == "unindexed" {
						draft.DropKeys()
					}
					inFlight <- struct{}{}
					err = draft.Store(done)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
			for range cap(inFlight) {
				inFlight <- struct{}{}
			}
			b.ReportMetric(float64(mt.CPU(b)-start)/float64(b.N), "cpu-ns/send")
		})
	}
}
