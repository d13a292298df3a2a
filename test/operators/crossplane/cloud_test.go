package crossplane

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"

	"github.com/seatrial-dev/seatrial/faults"
)

// cloud is a fake cloud that chooses the ID of each database, with a provider's client for it.
// As in a careful provider, a create carries a token, and the cloud makes only one database for each token.
type cloud struct {
	mu    sync.Mutex
	sizes map[string]string // by ID
	ids   map[string]string // by token
}

func (c *cloud) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sizes, c.ids = map[string]string{}, map[string]string{}
}

func (c *cloud) state() map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.sizes)
}

// call makes one request to the cloud, which Seatrial can fail, delay or leave without a reply.
func (c *cloud) call(ctx context.Context, operation string, d *Database, do func()) error {
	return faults.Point(ctx, operation, d.Name, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		do()
		return nil
	})
}

func (c *cloud) Connect(context.Context, *Database) (managed.TypedExternalClient[*Database], error) {
	return c, nil
}

func (c *cloud) Disconnect(context.Context) error { return nil }

func (c *cloud) Observe(ctx context.Context, d *Database) (managed.ExternalObservation, error) {
	id, size := meta.GetExternalName(d), ""
	if id == "" {
		return managed.ExternalObservation{}, nil
	}
	if err := c.call(ctx, "describe", d, func() { size = c.sizes[id] }); err != nil || size == "" {
		return managed.ExternalObservation{}, err
	}
	d.SetConditions(xpv2.Available())
	return managed.ExternalObservation{
		ResourceExists:    true,
		ResourceUpToDate:  size == d.Spec.ForProvider.Size,
		ConnectionDetails: managed.ConnectionDetails{"endpoint": []byte(id + ".cloud.example.com")},
	}, nil
}

func (c *cloud) Create(ctx context.Context, d *Database) (managed.ExternalCreation, error) {
	id, token, size := "", string(d.UID), d.Spec.ForProvider.Size
	err := c.call(ctx, "create", d, func() {
		if id = c.ids[token]; id == "" {
			id = fmt.Sprint("db-", len(c.ids)+1)
			c.ids[token], c.sizes[id] = id, size
		}
	})
	if err == nil {
		meta.SetExternalName(d, id)
	}
	return managed.ExternalCreation{}, err
}

func (c *cloud) Update(ctx context.Context, d *Database) (managed.ExternalUpdate, error) {
	id, size := meta.GetExternalName(d), d.Spec.ForProvider.Size
	return managed.ExternalUpdate{}, c.call(ctx, "resize", d, func() {
		if c.sizes[id] != "" {
			c.sizes[id] = size
		}
	})
}

func (c *cloud) Delete(ctx context.Context, d *Database) (managed.ExternalDelete, error) {
	id := meta.GetExternalName(d)
	return managed.ExternalDelete{}, c.call(ctx, "delete", d, func() { delete(c.sizes, id) })
}
