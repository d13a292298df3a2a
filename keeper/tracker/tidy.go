package tracker

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

// Tidy takes the metadata of one of the tracker's Secrets. If its owner has gone
// and holds no object, Tidy removes that owner's records. Such a record is left
// when the request that creates it times out and is stored after the owner's
// last collection.
//
// Tidy never deletes a tracked object: an owner that vanished without being
// collected may be about to be restored from a backup. It returns false while
// the owner is terminating, and should then be called again.
func (t *Tracker) Tidy(ctx context.Context, record metav1.Object) (settled bool, err error) {
	held, _ := marks.Read(record) // with damaged marks it is not known to be ours
	if len(held.Holders) != 1 || held.Holders[0].Tracker != t.options.Name {
		return true, nil
	}
	h := held.Holders[0]
	mapping, err := t.client.RESTMapper().RESTMapping(schema.GroupKind{Group: h.Group, Kind: h.Kind})
	if meta.IsNoMatchError(err) {
		return true, nil
	} else if err != nil {
		return false, fmt.Errorf("tidy: %w", err)
	}
	own := target{client: t.client, reader: t.options.Reader}
	live, served, err := own.get(ctx, mapping.GroupVersionKind, client.ObjectKey{Namespace: h.Namespace, Name: h.Name})
	switch {
	case err != nil:
		return false, fmt.Errorf("tidy: read owner %q: %w", h.Name, err)
	case !served:
		return true, nil
	case live != nil && live.GetUID() == h.UID:
		return !object.Terminating(live), nil
	}
	gone := object.OfKind(mapping.GroupVersionKind)
	gone.SetNamespace(h.Namespace)
	gone.SetName(h.Name)
	gone.SetUID(h.UID)
	gone.SetDeletionTimestamp(new(metav1.Now()))
	err = t.For(gone, Scope{}).write(ctx, "tidy", func(c *call) error {
		for _, b := range c.books {
			if holds, err := c.holdsAnything(ctx, b); err != nil || holds {
				return err
			}
		}
		_, err := c.Collect(ctx, CollectOptions{Release: true})
		return err
	})
	return err == nil, err
}
