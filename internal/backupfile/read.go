package backupfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
)

// How the formats begin.
const (
	ageMagic  = "age-encryption.org/"
	zstdMagic = "\x28\xb5\x2f\xfd"
)

// maxWindow bounds the memory for decompressing. It is the zstd program's own limit.
const maxWindow = 128 << 20

// ErrNoIdentity means that a backup is encrypted, and that no identity was given.
var ErrNoIdentity = errors.New("the backup is encrypted, and no identity file is given")

// Read gives use the backup in r, whatever it is wrapped in. use gets the last bytes only once the wrapping has proved whole.
func Read(r io.Reader, identities []age.Identity, use func(io.Reader) error) error {
	in := bufio.NewReader(r)
	if encrypted, err := begins(in, ageMagic); err != nil {
		return err
	} else if encrypted {
		decrypted, err := decrypt(in, identities)
		if err != nil {
			return err
		}
		in = bufio.NewReader(unwrap("decrypted", decrypted))
	}
	if compressed, err := begins(in, zstdMagic); err != nil {
		return err
	} else if !compressed {
		return use(in)
	}
	decompressed, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return err
	}
	defer decompressed.Close()
	return use(unwrap("decompressed", decompressed))
}

func begins(in *bufio.Reader, magic string) (bool, error) {
	head, err := in.Peek(len(magic))
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return string(head) == magic, err
}

func decrypt(in io.Reader, identities []age.Identity) (io.Reader, error) {
	if len(identities) == 0 {
		return nil, ErrNoIdentity
	}
	decrypted, err := age.Decrypt(in, identities...)
	if _, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
		return nil, errors.New("no key in the identity file opens the backup: it was encrypted for another, or its beginning is damaged")
	} else if err != nil {
		return nil, BrokenError{"decrypted", err}
	}
	return decrypted, nil
}

// BrokenError means that a wrapping is not whole. It does not unwrap, since
// a reader would take the library's io.ErrUnexpectedEOF for the end of its own input.
type BrokenError struct {
	how   string
	cause error
}

func (b BrokenError) Error() string {
	return fmt.Sprintf("the backup is cut short or changed, and cannot be %s: %v", b.how, b.cause)
}

// layer reads ahead, since a backup's reader stops at its last frame, and a wrapping's checksum comes after that.
type layer struct {
	in  *bufio.Reader
	how string
	err error
}

func unwrap(how string, r io.Reader) io.Reader { return &layer{in: bufio.NewReader(r), how: how} }

func (l *layer) Read(p []byte) (n int, err error) {
	if l.err != nil {
		return 0, l.err
	}
	if n, l.err = l.in.Read(p); l.err == nil {
		_, l.err = l.in.Peek(1)
	}
	if l.err == nil || errors.Is(l.err, io.EOF) {
		return n, l.err
	}
	if _, inner := errors.AsType[BrokenError](l.err); !inner {
		l.err = BrokenError{l.how, l.err}
	}
	return 0, l.err
}
