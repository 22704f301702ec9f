package remoting

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/tidemarkmq/tidemark/internal/message"
)

const javaSend = `{"code":310,"extFields":{"a":"producers","b":"orders","c":"TBW102","d":"4","e":"3","f":"0","g":"1700000000123","h":"0",` +
	`"i":"UNIQ_KEY\u00017F00000100002A9F0000000000000001\u0002WAIT\u0001true\u0002TAGS\u0001paid\u0002","j":"0","k":"false","m":"false",` +
	`"n":"broker-a"},"flag":0,"language":"JAVA","opaque":12,"serializeTypeCurrentRPC":"JSON","version":513}`

func frameOf(kind byte, header, body string) []byte {
	frame := be.AppendUint32(nil, uint32(4+len(header)+len(body)))
	frame = be.AppendUint32(frame, uint32(kind)<<24|uint32(len(header)))
	return append(append(frame, header...), body...)
}

func mustDecode(t *testing.T, frame []byte) *Command {
	t.Helper()
	var c Command
	if err := c.Decode(frame); err != nil {
		t.Fatal(err)
	}
	return &c
}

func fieldsOf(c *Command) map[string]string {
	fields := map[string]string{}
	for _, f := range c.Fields {
		fields[string(f.Name)] = string(f.Value)
	}
	return fields
}

func TestDecodeWhatClientsWrite(t *testing.T) {
	for name, test := range map[string]struct {
		frame  []byte
		header Header
		fields map[string]string
	}{
		"Go, with nulls": {
			frameOf(typeJSON, `{"code":34,"language":"GO","version":317,"opaque":-5,"flag":0,"remark":"","extFields":null}`, "body"),
			Header{Code: Heartbeat, Language: Go, Version: 317, Opaque: -5}, nil,
		},
		"white space, bare values, escapes and keys from the future": {
			frameOf(typeJSON, ` { "code" : 11, "new":[{"a":[1.5e3,null]}], "language":"ZIG", "remark":"\ud83d\ude00\/\n",`+
				`"extFields":{"n":-7,"yes":true,"none":null,"t\u00e9":"\"\ud800"}}`+"\n", "body"),
			Header{Code: PullMessage, Language: Other, Remark: "😀/\n"}, map[string]string{"n": "-7", "yes": "true", "té": "\"\uFFFD"},
		},
		"binary": {
			frameOf(typeBinary, "\x00\x69\x09\x01\x3d\x00\x00\x00\x07\x00\x00\x00\x02\x00\x00\x00\x02hi\x00\x00\x00\x0c\x00\x05topic\x00\x00\x00\x01t", "body"),
			Header{Code: GetRoute, Language: Go, Version: 317, Opaque: 7, Flag: FlagOneway, Remark: "hi", Binary: true}, map[string]string{"topic": "t"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := mustDecode(t, test.frame)
			if c.Header != test.header || !maps.Equal(fieldsOf(c), test.fields) || string(c.Body) != "body" {
				t.Errorf("got %+v %q %q", c.Header, fieldsOf(c), c.Body)
			}
		})
	}
}

func TestDecodeRefuses(t *testing.T) {
	for want, frame := range map[string][]byte{
		"the range is":        []byte("GET / HTTP/1.1\r\n"),
		"claims 4 bytes":      {0, 0, 0, 0},
		"header type 7":       frameOf(7, "{}", ""),
		"a header of 9 bytes": {0, 0, 0, 4, 0, 0, 0, 9},
		"an object":           frameOf(typeJSON, "", ""),
		"the end":             frameOf(typeJSON, "{}\x00", ""),
		"32-bit":              frameOf(typeJSON, `{"opaque":2147483648}`, ""),
		"an escape":           frameOf(typeJSON, `{"remark":"\x"}`, ""),
		"less nesting":        frameOf(typeJSON, `{"x":`+strings.Repeat("[", 1<<20), ""),
		"fewer fields":        frameOf(typeJSON, `{"extFields":{`+strings.Repeat(`"a":"b",`, MaxFields)+`"a":"b"}}`, ""),
		"past its end":        frameOf(typeBinary, strings.Repeat("\x00", 13)+"\xff\xff\xff\xff", ""),
		"more than 256":       frameOf(typeBinary, strings.Repeat("\x00", 17)+"\x00\x00\x10\x00"+strings.Repeat("\x00", 0x1000), ""),
	} {
		if err := new(Command).Decode(frame); !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
}

func TestReaderNamesTheFirstBadField(t *testing.T) {
	c := mustDecode(t, AppendFrame(nil, Header{}, nil, String("word", "x"), Int("big", int64(math.MaxInt32)+1), String("empty", ""),
		String("yes", "TRUE"), Int("twice", 1), Int("twice", 2), Field{}))
	r := c.Read()
	if r.Int64("big") != math.MaxInt32+1 || r.OptionalInt("empty", 9) != 9 || !r.OptionalBool("yes", false) || r.Int("twice") != 2 ||
		r.Name("word") != "x" || r.OptionalName("none") != "" || r.Has("empty") || r.Err() != nil {
		t.Errorf("good fields were misread: %v", r.Err())
	}
	for want, read := range map[string]func(*Reader){
		`field "empty" is missing`:                                    func(r *Reader) { r.String("empty") },
		`field "big" is "2147483648", and should be a 32-bit integer`: func(r *Reader) { r.Int32("big") },
		`field "word" is "x", and should be a 64-bit integer`:         func(r *Reader) { r.OptionalInt64("word", 0) },
		`field "word" is "x", and should be true or false`:            func(r *Reader) { r.OptionalBool("word", false) },
	} {
		r := c.Read()
		read(&r)
		r.Bytes("later")
		if !HasCode(r.Err(), InvalidParameter) || !strings.Contains(r.Err().Error(), want) {
			t.Errorf("got %v, want %s", r.Err(), want)
		}
	}
}

func TestTruthValuesMayBeDigits(t *testing.T) {
	r := mustDecode(t, AppendFrame(nil, Header{}, nil, Int("on", 1), Int("off", 0))).Read()
	if on, off := r.OptionalBool("on", false), r.OptionalBool("off", true); !on || off || r.Err() != nil {
		t.Errorf("1 is read as %t, and 0 as %t: %v", on, off, r.Err())
	}
}

func TestNamesAreBounded(t *testing.T) {
	var c Command
	for i := range 3 * maxNames {
		c.intern([]byte(strconv.Itoa(i)))
	}
	if len(c.names) > maxNames {
		t.Errorf("%d names are kept", len(c.names))
	}
}

// serveSend does a send's share of this package's work.
func serveSend(c *Command, frame, out []byte) ([]byte, error) {
	if err := c.Decode(frame); err != nil {
		return nil, err
	}
	r := c.Read()
	r.Name("b")
	r.OptionalName("c")
	r.Int64("g")
	r.OptionalBool("m", false)
	for _, name := range []string{"a", "d", "f", "h", "i", "j"} {
		r.OptionalBytes(name)
	}
	var id [64]byte
	reply := Header{Opaque: c.Opaque, Flag: FlagResponse, Binary: c.Binary}
	return AppendFrame(out[:0], reply, nil, Bytes("msgId", message.AppendOffsetID(id[:0], hostV4, 99)), Int("queueId", r.Int32("e")),
		Int("queueOffset", 123456), Bytes("transactionId", id[:32]), String("MSG_REGION", "DefaultRegion"), Bool("TRACE_ON", true)), r.Err()
}

func TestSendAllocatesNothing(t *testing.T) {
	binary := AppendFrame(nil, Header{Binary: true}, nil, String("b", "orders"), Int("g", 1), Int("e", 3))
	for _, frame := range [][]byte{frameOf(typeJSON, javaSend, "body"), binary} {
		var c Command
		scratch, out := bytes.Clone(frame), make([]byte, 512)
		allocations := testing.AllocsPerRun(100, func() {
			copy(scratch, frame)
			if _, err := serveSend(&c, scratch, out); err != nil {
				t.Fatal(err)
			}
		})
		if allocations != 0 {
			t.Errorf("header type %d: %v allocations", frame[4], allocations)
		}
	}
}

func BenchmarkSendHeaders(b *testing.B) {
	frame := frameOf(typeJSON, javaSend, "")
	var c Command
	scratch, out := bytes.Clone(frame), make([]byte, 512)
	for b.Loop() {
		copy(scratch, frame)
		if _, err := serveSend(&c, scratch, out); err != nil {
			b.Fatal(err)
		}
	}
}

func TestStream(t *testing.T) {
	frames := [][]byte{frameOf(typeJSON, "{}", ""), frameOf(typeJSON, javaSend, strings.Repeat("x", 5000)), frameOf(typeJSON, "{}", "y")}
	all := bytes.Join(frames, nil)
	for _, source := range []io.Reader{iotest.OneByteReader(bytes.NewReader(all)), iotest.DataErrReader(bytes.NewReader(all))} {
		s := NewStream(io.MultiReader(source, strings.NewReader("\x00")), 64)
		for i, want := range frames {
			if got, err := s.Next(); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("frame %d: %q, %v", i, got, err)
			}
		}
		if _, err := s.Next(); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("a cut frame gives %v", err)
		}
	}
}

// FuzzDecode takes any bytes for a frame. What it accepts must survive being written again.
func FuzzDecode(f *testing.F) {
	f.Add(frameOf(typeJSON, javaSend, "body"))
	f.Add(AppendFrame(nil, Header{Code: 11, Binary: true, Remark: "r"}, []byte("body"), String("a", "b")))
	f.Fuzz(func(t *testing.T, frame []byte) {
		var c Command
		if c.Decode(bytes.Clone(frame)) != nil || !c.Binary {
			return
		}
		var fields []Field
		for _, f := range c.Fields {
			fields = append(fields, Bytes(string(f.Name), f.Value))
		}
		again, want := mustDecode(t, AppendFrame(nil, c.Header, c.Body, fields...)), fieldsOf(&c)
		delete(want, "")
		if again.Header != c.Header || !maps.Equal(fieldsOf(again), want) || !bytes.Equal(again.Body, c.Body) {
			t.Errorf("%+v became %+v", c, again)
		}
	})
}

// FuzzJSONHeader holds the hand-written decoder to encoding/json.
func FuzzJSONHeader(f *testing.F) {
	f.Add(javaSend)
	f.Add(`{"remark":"\ud83d\ude00\ud800\u0041\b","x":[{},[],-0.1E+2,false],"extFields":{"a":1,"b":null,"c":true},"flag":null}`)
	f.Fuzz(func(t *testing.T, header string) {
		var c Command
		err := c.Decode(frameOf(typeJSON, header, ""))
		if !json.Valid([]byte(header)) {
			// Like fastjson, we take raw control characters inside strings.
			if err == nil && !strings.ContainsFunc(header, func(r rune) bool { return r < ' ' }) {
				t.Fatal("accepted invalid JSON")
			}
			return
		}
		want, fields, ok := referenceHeader(header)
		if !ok || !utf8.ValidString(header) {
			return
		}
		c.Language = 0
		if err != nil || c.Header != want || !maps.Equal(fieldsOf(&c), fields) {
			t.Fatalf("got %+v %q %v, want %+v %q", c.Header, fieldsOf(&c), err, want, fields)
		}
	})
}

// referenceHeader reads valid JSON by encoding/json. It declines values of the wrong type, and sizes past our limits.
func referenceHeader(header string) (h Header, fields map[string]string, ok bool) {
	ok, fields = strings.Count(header, "[")+strings.Count(header, "{") < maxDepth && strings.Count(header, ":") < MaxFields, map[string]string{}
	members := func(object string, visit func(name string, value json.RawMessage)) {
		d := json.NewDecoder(strings.NewReader(object))
		opening, _ := d.Token()
		for ok = ok && opening == json.Delim('{'); ok && d.More(); {
			name, _ := d.Token()
			var value json.RawMessage
			if d.Decode(&value) == nil && string(value) != "null" {
				visit(name.(string), value)
			}
		}
	}
	known := map[string]any{"code": &h.Code, "version": &h.Version, "opaque": &h.Opaque, "flag": &h.Flag, "remark": &h.Remark, "language": new(string)}
	members(header, func(name string, value json.RawMessage) {
		if into := known[name]; into != nil {
			ok = json.Unmarshal(value, into) == nil
		} else if name == "extFields" {
			members(string(value), func(name string, value json.RawMessage) {
				text := string(value)
				ok = value[0] != '{' && value[0] != '[' && (value[0] != '"' || json.Unmarshal(value, &text) == nil)
				fields[name] = text
			})
		}
	})
	return h, fields, ok
}

// FuzzEncode checks that a strict parser, such as the Go client's, reads what we meant.
func FuzzEncode(f *testing.F) {
	f.Add("a \"remark\"\n", "na\\me", []byte("\x01\xff\xe2\x82é😀"), int64(math.MinInt64))
	f.Fuzz(func(t *testing.T, remark, name string, value []byte, number int64) {
		frame := AppendFrame(nil, Header{Remark: remark}, nil, Bytes("x"+name, value), Int("n", number))
		var got struct {
			Remark    string
			ExtFields map[string]string
		}
		if err := json.Unmarshal(frame[prefixSize:], &got); err != nil || !utf8.Valid(frame[prefixSize:]) {
			t.Fatalf("%q: %v", frame[prefixSize:], err)
		}
		text := func(s string) string { return string([]rune(s)) }
		if want := map[string]string{text("x" + name): text(string(value)), "n": strconv.FormatInt(number, 10)}; got.Remark != text(remark) || !maps.Equal(got.ExtFields, want) {
			t.Errorf("got %q", got)
		}
	})
}

func FuzzParseInt(f *testing.F) {
	for _, seed := range []string{"", "-", "+7", "-0", "007", "9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809", "18446744073709551617", "1_0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		want, err := strconv.ParseInt(s, 10, 64)
		if got, ok := parseInt([]byte(s)); ok != (err == nil) || ok && got != want {
			t.Errorf("got %d, %v; want %d, %v", got, ok, want, err)
		}
	})
}
