package syncer

import (
	"context"
	"maps"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

func (p *pass[T]) create(ctx context.Context) error {
	start, err := object.CopyLiteral(p.Object)
	if err != nil {
		return err
	}
	start.SetUID("")
	start.SetResourceVersion("")
	obj, err := p.mutate(start)
	if err := p.note(&p.wanted, obj, err); err != nil {
		return err
	}
	if err := p.Client.Create(ctx, obj); err != nil {
		return err
	}
	if err := p.stored(obj, Created); err != nil || !p.patches() {
		return err
	}
	// A create drops the status. Send what the callback set, and leave what the
	// server set.
	unset, err := p.fields(object.Blank(p.Object))
	if err != nil {
		return err
	}
	return p.patchStatus(ctx, unset)
}

func (p *pass[T]) change(ctx context.Context, read T) error {
	obj, err := p.mutate(read)
	if err == nil && reflect.DeepEqual(read, obj) {
		return nil
	}
	if err = p.note(&p.wanted, obj, p.note(&p.before, read, err)); err == nil {
		err = p.checkAdoption(ctx, read, obj)
	}
	switch {
	case err != nil:
		return err
	case !p.patches() && p.differ(p.before, p.wanted):
		if err := p.Client.Update(ctx, obj); err != nil {
			return err
		}
		return p.stored(obj, Updated)
	case !p.patches():
		return nil
	}
	if before, wanted := withoutStatus(p.before), withoutStatus(p.wanted); p.differ(before, wanted) {
		if err := p.patch(before, wanted, Updated, p.mainPatcher(ctx)); err != nil {
			return err
		}
	}
	return p.patchStatus(ctx, p.before)
}

func (p *pass[T]) patchStatus(ctx context.Context, from map[string]any) error {
	before, wanted := map[string]any{"status": from["status"]}, map[string]any{"status": p.wanted["status"]}
	if !p.differ(before, wanted) {
		return nil
	}
	operation := StatusUpdated
	switch p.result.Operation {
	case Created:
		operation = Created
	case Updated:
		operation = UpdatedWithStatus
	}
	return p.patch(before, wanted, operation, func(obj T, patch client.Patch) error {
		err := p.Client.Status().Patch(ctx, obj, patch)
		if apierrors.IsNotFound(err) {
			// The kind may keep its status in the main resource.
			return p.mainPatcher(ctx)(obj, patch)
		}
		return err
	})
}

func (p *pass[T]) mainPatcher(ctx context.Context) func(T, client.Patch) error {
	return func(obj T, patch client.Patch) error { return p.Client.Patch(ctx, obj, patch) }
}

func (p *pass[T]) patch(before, wanted map[string]any, operation Operation, send func(T, client.Patch) error) error {
	patch, err := object.GuardedPatch(p.result.Object, before, wanted)
	if err != nil {
		return err
	}
	obj := object.Blank(p.Object)
	obj.SetNamespace(p.Object.GetNamespace())
	obj.SetName(p.Object.GetName())
	if err := send(obj, patch); err != nil {
		return err
	}
	return p.stored(obj, operation)
}

// stored notes the server's answer to a write. A write that the server's
// defaults turned into a no-op is no change.
func (p *pass[T]) stored(obj T, operation Operation) error {
	after, err := p.fields(obj)
	if err != nil {
		return err
	}
	diff := compare(p.kind.GroupKind(), p.before, after)
	if len(diff) > 0 && (object.IsNil(p.result.Object) || object.Terminating(obj) ||
		obj.GetResourceVersion() != p.result.Object.GetResourceVersion()) {
		p.result.Operation, p.result.Diff = operation, diff
	}
	p.result.Object = obj
	return nil
}

func (p *pass[T]) differ(a, b map[string]any) bool { return len(compare(p.kind.GroupKind(), a, b)) > 0 }

func withoutStatus(fields map[string]any) map[string]any {
	fields = maps.Clone(fields)
	delete(fields, "status")
	return fields
}
