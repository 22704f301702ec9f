package remoting

import (
	"math"
	"net/netip"

	"github.com/tidemarkmq/tidemark/internal/message"
)

// Bits of a record's SysFlag that describe the record, not the message.
const (
	sysBornHostV6  = 0x10
	sysStoreHostV6 = 0x20
)

const (
	recordMagic          = 0xDAA320A7
	recordMagicLongTopic = 0xDAA320AB // Apache 5.x writes it for topics over 127 bytes

	batchOverhead = 22
)

// AppendRecord adds m as pulls and queries return it. The caller has checked that
// the topic has at most 127 bytes and the properties can be fitted.
func AppendRecord(dst []byte, m *message.Stored, storeHost netip.AddrPort) []byte {
	// Clients walk a record by these two bits, so they follow the bytes that we
	// write, whatever the producer claimed.
	sysFlag := m.SysFlag &^ (sysBornHostV6 | sysStoreHostV6)
	if m.BornHost.Addr().Unmap().Is6() {
		sysFlag |= sysBornHostV6
	}
	if storeHost.Addr().Unmap().Is6() {
		sysFlag |= sysStoreHostV6
	}
	start := len(dst)
	dst = be.AppendUint64(dst, recordMagic) // the size is filled in last
	dst = be.AppendUint32(dst, m.BodyCRC()&math.MaxInt32)
	dst = be.AppendUint32(dst, uint32(m.Queue))
	dst = be.AppendUint32(dst, uint32(m.Flag))
	dst = be.AppendUint64(dst, uint64(m.Offset))
	dst = be.AppendUint64(dst, uint64(m.Handle))
	dst = be.AppendUint32(dst, uint32(sysFlag))
	dst = message.AppendHost(be.AppendUint64(dst, uint64(m.BornAt)), m.BornHost)
	dst = message.AppendHost(be.AppendUint64(dst, uint64(m.StoredAt)), storeHost)
	dst = be.AppendUint32(dst, uint32(m.Reconsumed))
	dst = be.AppendUint64(dst, uint64(m.Prepared))
	dst = append(be.AppendUint32(dst, uint32(len(m.Body))), m.Body...)
	topic := m.ServedTopic()
	dst = append(append(dst, byte(len(topic))), topic...)
	properties := len(dst) + 2
	dst = m.AppendServed(append(dst, 0, 0))
	be.PutUint16(dst[properties-2:], uint16(len(dst)-properties))
	be.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst
}

// ReadRecord fills m from the record that b begins with, and returns what
// follows it. Body and Properties alias b. It allocates nothing if m.Topic is
// already the right one. Like the clients, it does not check the CRC.
func ReadRecord(b []byte, m *message.Stored) (storeHost netip.AddrPort, rest []byte, err error) {
	in := cursor{rest: b}
	size, magic := in.int32(), uint32(in.int32())
	if magic != recordMagic && magic != recordMagicLongTopic {
		return storeHost, nil, malformed("record", "unknown magic number %#x", magic)
	}
	in.int32() // the CRC
	m.Queue, m.Flag = in.int32(), in.int32()
	m.Offset, m.Handle = in.int64(), in.int64()
	sysFlag := in.int32()
	m.SysFlag = sysFlag &^ (sysBornHostV6 | sysStoreHostV6)
	m.BornAt, m.BornHost = in.int64(), in.host(sysFlag&sysBornHostV6 != 0)
	m.StoredAt, storeHost = in.int64(), in.host(sysFlag&sysStoreHostV6 != 0)
	m.Reconsumed, m.Prepared = in.int32(), in.int64()
	m.Body = in.take(int(in.int32()))
	topicSize := int(in.uint8())
	if magic == recordMagicLongTopic {
		topicSize = topicSize<<8 | int(in.uint8())
	}
	if topic := in.take(topicSize); m.Topic != string(topic) {
		m.Topic = string(topic)
	}
	m.Properties = in.take(int(in.int16()))
	if in.short || int(size) != len(b)-len(in.rest) {
		return storeHost, nil, malformed("record", "its parts do not add up to its size of %d bytes", size)
	}
	return storeHost, in.rest, nil
}

func (c *cursor) host(v6 bool) netip.AddrPort {
	size := 4
	if v6 {
		size = 16
	}
	addr, _ := netip.AddrFromSlice(c.take(size)) // the cursor remembers a short read
	return netip.AddrPortFrom(addr.Unmap(), uint16(c.int32()))
}

// BatchItem is one message in the body of a batch send.
type BatchItem struct {
	Flag       int32
	Body       []byte
	Properties message.Properties
}

// AppendBatchItem adds item to the body of a batch send.
func AppendBatchItem(dst []byte, item BatchItem) []byte {
	dst = be.AppendUint32(dst, uint32(batchOverhead+len(item.Body)+len(item.Properties)))
	dst = be.AppendUint64(dst, 0) // magic number and CRC, which no client fills in
	dst = be.AppendUint32(dst, uint32(item.Flag))
	dst = append(be.AppendUint32(dst, uint32(len(item.Body))), item.Body...)
	return append(be.AppendUint16(dst, uint16(len(item.Properties))), item.Properties...)
}

// ReadBatchItem returns the item that b begins with, which aliases b, and what follows it.
func ReadBatchItem(b []byte) (item BatchItem, rest []byte, err error) {
	in := cursor{rest: b}
	in.take(12) // Apache walks the parts, and trusts neither size, magic number nor CRC
	item.Flag = in.int32()
	item.Body = in.take(int(in.int32()))
	item.Properties = in.take(int(in.int16()))
	if in.short {
		return BatchItem{}, nil, malformed("batch", "a message runs past the end of the body")
	}
	return item, in.rest, nil
}
