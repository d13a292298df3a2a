package keeper

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/record"
)

// ownerIndex finds records both by the UID of their owner and by its name.
const ownerIndex = "owner"

// cache is the tracker's view of the watched kinds and of its records.
type cache struct {
	reader client.Reader
	blanks map[schema.GroupVersionKind]client.Object
	// records is an informer of its own, so that it holds only the metadata of the
	// tracker's Secrets and needs no right outside their namespace.
	records toolscache.SharedIndexInformer
}

func newCache(mgr manager.Manager, tracker, namespace string, watched []client.Object) (*cache, error) {
	c := &cache{reader: mgr.GetCache(), blanks: map[schema.GroupVersionKind]client.Object{}}
	for _, blank := range watched {
		kind, err := mgr.GetClient().GroupVersionKindFor(blank)
		if err != nil {
			return nil, err
		}
		if _, partial := blank.(*metav1.PartialObjectMetadata); !partial {
			c.blanks[kind] = blank
		}
	}
	secrets, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	c.records = metadatainformer.NewFilteredMetadataInformer(
		secrets, corev1.SchemeGroupVersion.WithResource("secrets"),
		namespace, 0, toolscache.Indexers{ownerIndex: ownersOf},
		func(list *metav1.ListOptions) { list.LabelSelector = record.TrackerLabel + "=" + tracker },
	).Informer()
	return c, nil
}

func ownersOf(secret any) (keys []string, _ error) {
	held, _ := marks.Read(secret.(metav1.Object)) // damaged marks name nobody
	for _, h := range held.Holders {
		keys = append(keys, string(h.UID), client.ObjectKey{Namespace: h.Namespace, Name: h.Name}.String())
	}
	return keys, nil
}

func (c *cache) run(ctx context.Context) error {
	c.records.RunWithContext(ctx)
	return nil
}

// recordEvents tells of records that appear or disappear. A request that timed out can
// create one at any later moment, and so can a restore.
func (c *cache) recordEvents(h handler.EventHandler) source.Source {
	return &source.Informer{Informer: c.records, Handler: h, Predicates: []predicate.Predicate{predicate.Funcs{
		// A relist shows a namesake as an update.
		UpdateFunc: func(e event.UpdateEvent) bool { return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() },
	}}}
}

// notARecord keeps records out of a watch of Secrets. Each attempt at a create is noted
// in one, so a create that keeps failing would wake its owner without pause.
var notARecord = predicate.NewPredicateFuncs(func(obj client.Object) bool {
	return obj.GetLabels()[record.TrackerLabel] == ""
})

// Get implements tracker.Cache.
func (c *cache) Get(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) (client.Object, bool) {
	blank, watched := c.blanks[kind]
	if !watched {
		return nil, false
	}
	obj := object.Blank(blank)
	if err := c.reader.Get(ctx, key, obj); err != nil {
		return nil, client.IgnoreNotFound(err) == nil // the cache may be limited to other namespaces
	}
	return obj, true
}

// RecordVersions implements tracker.Cache.
func (c *cache) RecordVersions(owner types.UID) map[string]string {
	versions := map[string]string{}
	for _, secret := range c.recordsOf(string(owner)) {
		versions[secret.GetName()] = secret.GetResourceVersion()
	}
	return versions
}

func (c *cache) recordsOf(owner string) []metav1.Object {
	items, _ := c.records.GetIndexer().ByIndex(ownerIndex, owner) // the index exists
	secrets := make([]metav1.Object, len(items))
	for i, item := range items {
		secrets[i] = item.(metav1.Object)
	}
	return secrets
}

// predecessors returns one record of each owner with the given name, other than the
// present one. A nil cache knows of none.
func (c *cache) predecessors(key client.ObjectKey, present client.Object) (records []metav1.Object) {
	if c == nil {
		return nil
	}
	byOwner := map[string]metav1.Object{}
	for _, secret := range c.recordsOf(key.String()) {
		if uid := secret.GetLabels()[marks.OwnerLabel]; present == nil || uid != string(present.GetUID()) {
			byOwner[uid] = secret
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(byOwner)) {
		records = append(records, byOwner[uid])
	}
	return records
}
