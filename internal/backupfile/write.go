// Package backupfile wraps a backup in the standard formats zstd and age, and unwraps it. Both ways it streams.
package backupfile

import (
	"fmt"
	"io"
	"slices"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
)

// Wrapping says what is done to a backup. The zero value leaves it as it is.
type Wrapping struct {
	Compress   bool
	Recipients []age.Recipient // if there are any, it is then encrypted for them
}

// Write wraps what fill writes. If fill fails, the wrapping is left unfinished, so that no program takes it for whole.
func (w Wrapping) Write(to io.Writer, fill func(io.Writer) error) error {
	var layers []io.Closer
	if len(w.Recipients) > 0 {
		encrypted, err := age.Encrypt(to, w.Recipients...)
		if err != nil {
			return fmt.Errorf("encrypt the backup: %w", err)
		}
		to, layers = encrypted, append(layers, encrypted)
	}
	if w.Compress {
		// With no goroutines of its own, it leaves the processors to the broker, and needs no Close after a failure.
		compressed, err := zstd.NewWriter(to, zstd.WithEncoderConcurrency(1))
		if err != nil {
			return err
		}
		to, layers = compressed, append(layers, compressed)
	}
	err := fill(to)
	for _, layer := range slices.Backward(layers) {
		if err == nil {
			err = layer.Close()
		}
	}
	return err
}
