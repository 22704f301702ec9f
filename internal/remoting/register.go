package remoting

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"strconv"
	"strings"
)

// TidemarkField is "true" in a Tidemark's registration, and in a Tidemark's answer to any.
const TidemarkField = "tidemark"

// ReplicaSetField names a replicated Tidemark's replica set, in the same two places. Its term is DataVersion.State.
const ReplicaSetField = "replicaSet"

// maxInflated bounds what a compressed registration may unpack to.
const maxInflated = 4 * MaxFrameSize

// DataVersion tells one state of a broker's topics from another.
type DataVersion struct {
	Counter int64 `json:"counter"`
	// State rises when another master is elected.
	State     int64 `json:"stateVersion"`
	Timestamp int64 `json:"timestamp"`
}

// RegisteredTopic is what a name server needs of Apache's TopicConfig.
type RegisteredTopic struct {
	Perm        int    `json:"perm"`
	ReadQueues  int    `json:"readQueueNums"`
	Name        string `json:"topicName"`
	SysFlag     int    `json:"topicSysFlag"`
	WriteQueues int    `json:"writeQueueNums"`
}

// Registration is the body of RegisterBroker.
type Registration struct {
	FilterServers List[string] `json:"filterServerList"`
	Table         struct {
		Version DataVersion                `json:"dataVersion"`
		Topics  map[string]RegisteredTopic `json:"topicConfigTable"`
	} `json:"topicConfigSerializeWrapper"`
}

// RegistrationCRC gives the field bodyCrc32.
func RegistrationCRC(body []byte) int32 { return int32(crc32.ChecksumIEEE(body) & math.MaxInt32) }

// ReadRegistration reads a body in either of its forms.
func ReadRegistration(body []byte, compressed bool) (r Registration, err error) {
	if len(body) == 0 {
		return r, nil
	}
	// Apache 5.5.0 says compressed=false whatever it sends. No JSON begins as zlib does.
	if !compressed && body[0] != 0x78 {
		return r, Unmarshal(body, &r)
	}
	if err := r.inflate(body); err != nil {
		return r, fmt.Errorf("%w compressed registration: %w", ErrMalformed, err)
	}
	return r, nil
}

// inflate reads the version and the topics, each after its length. What follows them is of no use here.
func (r *Registration) inflate(body []byte) error {
	z, err := zlib.NewReader(bytes.NewReader(body))
	if err != nil {
		return err
	}
	rest, err := io.ReadAll(io.LimitReader(z, maxInflated+1))
	if err != nil {
		return err
	}
	if len(rest) > maxInflated {
		return fmt.Errorf("it unpacks to more than %d bytes", maxInflated)
	}
	in := cursor{rest: rest}
	piece := func() []byte { return in.take(int(in.int32())) }
	if version := piece(); !in.short {
		err = Unmarshal(version, &r.Table.Version)
	}
	r.Table.Topics = map[string]RegisteredTopic{}
	for count := uint32(in.int32()); count > 0 && err == nil && !in.short; count-- {
		if line := piece(); !in.short {
			err = r.addLine(string(line))
		}
	}
	if err == nil && in.short {
		return io.ErrUnexpectedEOF
	}
	return err
}

// addLine reads "NAME READ WRITE PERM FILTER_TYPE", which 5.x follows with attributes.
func (r *Registration) addLine(line string) error {
	words := strings.SplitN(line, " ", 5)
	if len(words) < 5 {
		return fmt.Errorf("%.80q describes no topic", line)
	}
	read, err1 := strconv.Atoi(words[1])
	write, err2 := strconv.Atoi(words[2])
	perm, err3 := strconv.Atoi(words[3])
	if errors.Join(err1, err2, err3) != nil {
		return fmt.Errorf("%.80q describes no topic", line)
	}
	r.Table.Topics[words[0]] = RegisteredTopic{Name: words[0], ReadQueues: read, WriteQueues: write, Perm: perm}
	return nil
}
