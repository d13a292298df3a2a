package sim

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/seatrial-dev/seatrial/internal/leaves"
	"github.com/seatrial-dev/seatrial/internal/trace"
)

// sharedObjects maps each object that entered a cache to a copy taken at that moment.
type sharedObjects map[client.Object]client.Object

type informerFactory = func(toolscache.ListerWatcher, runtime.Object, time.Duration, toolscache.Indexers) toolscache.SharedIndexInformer

// watchSharing returns a factory of informers that copy each object after the user's transform.
func (in *instance) watchSharing(newInformer informerFactory) informerFactory {
	if newInformer == nil {
		newInformer = toolscache.NewSharedIndexInformer
	}
	return func(lw toolscache.ListerWatcher, obj runtime.Object, _ time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		return copyingInformer{newInformer(lw, obj, 0, indexers), in}
	}
}

type copyingInformer struct {
	toolscache.SharedIndexInformer
	instance *instance
}

func (c copyingInformer) SetTransform(transform toolscache.TransformFunc) error {
	return c.SharedIndexInformer.SetTransform(func(item any) (_ any, err error) {
		if transform != nil {
			if item, err = transform(item); err != nil {
				return nil, err
			}
		}
		if obj, ok := item.(client.Object); ok {
			original := obj.DeepCopyObject().(client.Object)
			c.instance.run.locked(func() { c.instance.shared[obj] = original })
		}
		return item, nil
	})
}

// checkCache reports an object that was modified while a cache shared it.
func (r *run) checkCache(in *instance) {
	var found []trace.Violation
	for obj, original := range in.shared {
		if reflect.DeepEqual(obj, original) {
			continue
		}
		in.shared[obj] = obj.DeepCopyObject().(client.Object)
		// DeepEqual also sees what is no change, such as a quantity's cached string.
		if diffs := leaves.Diff(leaves.Of(original, nil), leaves.Of(obj, nil)); len(diffs) > 0 {
			kind, _ := apiutil.GVKForObject(original, cmp.Or(in.process.Options.Scheme, r.cluster.client.Scheme()))
			key := trace.KeyOf(kind.GroupKind(), original)
			found = append(found, trace.Violation{
				Check: trace.CacheUntouched, Key: key, Diffs: diffs, Entries: len(r.rec.History),
				Message: "the cache's own copy of " + key.String() + " was modified at " + diffs[0].Path +
					"; call DeepCopy first in handlers, predicates and reads with UnsafeDisableDeepCopy",
			})
		}
	}
	slices.SortFunc(found, func(a, b trace.Violation) int { return cmp.Compare(a.Message, b.Message) })
	r.rec.Noticed = append(r.rec.Noticed, found...)
}
