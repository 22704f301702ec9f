package remoting

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/message"
)

var (
	hostV4 = netip.MustParseAddrPort("10.0.0.7:10911")
	hostV6 = netip.MustParseAddrPort("[2001:db8::1]:10911")
)

func sample() message.Stored {
	return message.Stored{Offset: 5, Handle: 6, StoredAt: 9, Message: message.Message{
		Topic: "t", Queue: 3, Flag: 4, SysFlag: 0x301, Reconsumed: 10, BornAt: 8, Prepared: 11,
		BornHost: netip.MustParseAddrPort("1.2.3.4:5"), Properties: message.Properties("k\x01v"), Body: []byte("123456789"),
	}}
}

func TestRecordLayout(t *testing.T) {
	m := sample()
	want := strings.ReplaceAll("00000068 daa320a7 4bf43926 00000003 00000004 0000000000000005 0000000000000006 00000301 0000000000000008 "+
		"0102030400000005 0000000000000009 0a00000700002a9f 0000000a 000000000000000b 00000009313233343536373839 0174 00036b0176", " ", "")
	if got := hex.EncodeToString(AppendRecord(nil, &m, hostV4)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRecordAddressBitsFollowTheBytes(t *testing.T) {
	mapped := netip.MustParseAddrPort("[::ffff:10.0.0.7]:10911")
	hosts := map[netip.AddrPort]netip.AddrPort{hostV4: hostV4, hostV6: hostV6, mapped: hostV4, {}: netip.MustParseAddrPort("0.0.0.0:0")}
	for born, wantBorn := range hosts {
		for store, wantStore := range hosts {
			m, want := sample(), sample()
			m.BornHost, want.BornHost = born, wantBorn
			m.SysFlag |= sysBornHostV6 | sysStoreHostV6 // as a producer may claim
			record := AppendRecord(nil, &m, store)
			var got message.Stored
			host, rest, err := ReadRecord(append(record, "next"...), &got)
			if err != nil || host != wantStore || string(rest) != "next" || !reflect.DeepEqual(got, want) {
				t.Errorf("born at %s, stored at %s: %+v, %s, %q, %v", born, store, got, host, rest, err)
			}
		}
	}
}

func TestCutRecordsAndBatchesAreRefused(t *testing.T) {
	m := sample()
	record, item := AppendRecord(nil, &m, hostV6), AppendBatchItem(nil, BatchItem{1, m.Body, m.Properties})
	for n := range record {
		if _, _, err := ReadRecord(record[:n], &m); !errors.Is(err, ErrMalformed) {
			t.Errorf("%d bytes of a record: %v", n, err)
		}
	}
	for n := range item {
		if _, _, err := ReadBatchItem(item[:n]); !errors.Is(err, ErrMalformed) {
			t.Errorf("%d bytes of a batch: %v", n, err)
		}
	}
}

func TestBatchLayout(t *testing.T) {
	want := "\x00\x00\x00\x1b\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x07\x00\x00\x00\x02hi\x00\x03k\x01v"
	if got := AppendBatchItem(nil, BatchItem{7, []byte("hi"), message.Properties("k\x01v")}); string(got) != want {
		t.Errorf("got %q", got)
	}
}

func FuzzReadRecord(f *testing.F) {
	m := sample()
	f.Add(AppendRecord(nil, &m, hostV4))
	f.Add(AppendRecord(nil, &m, hostV6))
	f.Fuzz(func(t *testing.T, b []byte) {
		var m, again message.Stored
		host, _, err := ReadRecord(b, &m)
		if err != nil || len(m.Topic) > message.MaxTopicLength {
			return
		}
		if hostAgain, _, err := ReadRecord(AppendRecord(nil, &m, host), &again); err != nil || hostAgain != host || !reflect.DeepEqual(m, again) {
			t.Errorf("%+v became %+v, %v", m, again, err)
		}
	})
}

func FuzzReadBatchItem(f *testing.F) {
	f.Add(AppendBatchItem(nil, BatchItem{7, []byte("hi"), message.Properties("k\x01v")}))
	f.Fuzz(func(t *testing.T, b []byte) {
		if item, rest, err := ReadBatchItem(b); err == nil && !bytes.Equal(append(AppendBatchItem(nil, item), rest...)[12:], b[12:]) {
			t.Errorf("read %+v and %q", item, rest)
		}
	})
}
