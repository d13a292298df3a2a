package scheduler

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// sharedObjects maps each object that entered a cache to its sharing.
type sharedObjects map[client.Object]*sharing

type sharing struct {
	// original is a copy taken as the object entered.
	original client.Object
	// replaced is set once a later version has, after which one more check will do.
	replaced bool
}

type informerFactory = func(
	toolscache.ListerWatcher, runtime.Object, time.Duration, toolscache.Indexers,
) toolscache.SharedIndexInformer

// watchSharing returns a factory of informers that copy each object after the user's transform.
func (in *instance) watchSharing(newInformer informerFactory) informerFactory {
	if newInformer == nil {
		newInformer = toolscache.NewSharedIndexInformer
	}
	return func(
		lw toolscache.ListerWatcher, obj runtime.Object, _ time.Duration, indexers toolscache.Indexers,
	) toolscache.SharedIndexInformer {
		return copyingInformer{newInformer(lw, obj, 0, indexers), in}
	}
}

type copyingInformer struct {
	toolscache.SharedIndexInformer
	instance *instance
}

func (c copyingInformer) SetTransform(transform toolscache.TransformFunc) error {
	latest := map[types.UID]*sharing{}
	return c.SharedIndexInformer.SetTransform(func(item any) (_ any, err error) {
		if transform != nil {
			if item, err = transform(item); err != nil {
				return nil, err
			}
		}
		if obj, ok := item.(client.Object); ok {
			s := &sharing{original: obj.DeepCopyObject().(client.Object)}
			c.instance.run.locked(func() {
				if previous := latest[obj.GetUID()]; previous != nil && obj.GetUID() != "" {
					previous.replaced = true
				}
				c.instance.shared[obj], latest[obj.GetUID()] = s, s
			})
		}
		return item, nil
	})
}

// checkCache reports an object that was modified while a cache shared it.
func (f *fleet) checkCache(in *instance) {
	var found []trace.Violation
	for obj, s := range in.shared {
		original := s.original
		if s.replaced {
			delete(in.shared, obj)
		}
		if reflect.DeepEqual(obj, original) {
			continue
		}
		s.original = obj.DeepCopyObject().(client.Object)
		// DeepEqual also sees what is no change, such as a quantity's cached string.
		if diffs := leaves.Diff(leaves.Of(original, nil), leaves.Of(obj, nil)); len(diffs) > 0 {
			kind, _ := apiutil.GVKForObject(original, in.scheme)
			key := trace.KeyOf(kind.GroupKind(), original)
			found = append(found, trace.Violation{
				Check: trace.CacheUntouched, Harm: trace.Wrong, Key: key,
				Diffs: diffs, Entries: len(f.recorder.rec.History),
				Message: "the cache's own copy of " + key.String() + " was modified at " + diffs[0].Path +
					"; call DeepCopy first in handlers, predicates and reads with UnsafeDisableDeepCopy",
			})
		}
	}
	slices.SortFunc(found, func(a, b trace.Violation) int { return cmp.Compare(a.Message, b.Message) })
	f.recorder.rec.Noticed = append(f.recorder.rec.Noticed, found...)
}
