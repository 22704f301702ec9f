package adminapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

const (
	backupRoute Route = "/backup"
	// BackupType is the content type of a backup.
	BackupType = "application/octet-stream"
	// ErrorTrailer says, percent-encoded, why a backup broke off.
	ErrorTrailer = "Tidemark-Error"
)

// Backup begins a backup. The caller must close it.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.open(ctx, backupRoute, nil)
}

type backupBody struct{ response *http.Response }

func (b backupBody) Close() error { return b.response.Body.Close() }

func (b backupBody) Read(p []byte) (int, error) {
	n, err := b.response.Body.Read(p)
	if errors.Is(err, io.EOF) {
		if cause, _ := url.PathUnescape(b.response.Trailer.Get(ErrorTrailer)); cause != "" {
			err = fmt.Errorf("the broker broke off: %s", cause)
		}
	}
	return n, err
}
