package admin

import (
	"errors"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/retention"
	"github.com/tidemarkmq/tidemark/core/internal/storage/bucket"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

func (a *API) archive(c *call) error {
	return c.reply(a.Doctor.ArchiveStatus(a.Store.Stats().Archive), nil)
}

func (a *API) takeOverArchive(c *call) error {
	if err := c.noOptions(); err != nil {
		return err
	}
	err := a.TakeOverArchive(c.Context())
	a.audit(c, true, err)
	switch fault, _ := errors.AsType[*bucket.Fault](err); {
	case errors.Is(err, retention.ErrNoArchive):
		return adminapi.NotFound("%v", err)
	case fault != nil && fault.Cause == bucket.Foreign:
		return adminapi.Conflict("the bucket cannot be taken over, as %v", fault.Err)
	case err != nil:
		return err
	}
	return a.archive(c)
}
