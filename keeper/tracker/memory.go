package tracker

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/internal/fields"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/transient"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
)

// Cache is what informers know of the owner's cluster. Package keeper supplies one.
//
// It may lag. The tracker goes by it only to find that there is nothing to do, or
// to try a create. Whoever supplies it must call again when what it holds changes.
type Cache interface {
	// Get returns a copy of an object, or nil if the cache does not have it. It
	// returns false if it holds no objects of that kind.
	Get(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) (client.Object, bool)
	// RecordVersions returns the resourceVersions of an owner's records, by name.
	RecordVersions(owner types.UID) map[string]string
}

// memory is what a tracker with a cache keeps of an owner between calls. It
// belongs to whoever has the owner's turn.
type memory struct {
	records []*openRecord
	seen    map[Ref]sighting
	// written is when an object was last created or changed.
	written time.Time
}

// cacheLag is how long after a write a call waits for the cache, rather than ask the cluster.
// The event of each write wakes the owner, so without the wait n writes would cause n² reads.
const cacheLag = 250 * time.Millisecond

// await reports whether the cache has caught up, or does so soon enough after the last write.
func (m *memory) await(ctx context.Context, caughtUp func() bool) bool {
	for pause := time.Millisecond; !caughtUp(); pause *= 2 {
		left := time.Until(m.written.Add(cacheLag))
		if left <= 0 || transient.Sleep(ctx, min(pause, left)) != nil {
			return false
		}
	}
	return true
}

// sighting is an object as it was last read from the cluster, or written.
type sighting struct {
	uid        types.UID
	generation int64
	version    string
	// asDeclared is the fingerprint of a state that had not drifted. It saves looking
	// at managed fields again, which a cache may not even have.
	asDeclared string
}

func (t *Tracker) takeMemory(owner types.UID) *memory {
	if t.options.Cache == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.memories[owner]
	delete(t.memories, owner)
	if m == nil {
		m = &memory{seen: map[Ref]sighting{}}
	}
	return m
}

// remember keeps the call's records for the next, if they are as stored.
func (c *call) remember() {
	if c.memory == nil || c.ending() {
		return
	}
	if c.records != nil {
		maps.DeleteFunc(c.memory.seen, func(ref Ref, _ sighting) bool { _, in := c.newest(ref); return in == nil })
		if len(c.strays) == 0 && !slices.ContainsFunc(c.records, func(b *openRecord) bool { return b.dirty }) {
			c.memory.records = c.stored()
		}
	}
	if len(c.memory.records)+len(c.memory.seen) > 0 {
		c.tracker.mu.Lock()
		defer c.tracker.mu.Unlock()
		c.tracker.memories[c.store.Owner.UID] = c.memory
	}
}

// recall gives the call its records: from memory if the cache shows exactly those,
// and otherwise from the cluster.
func (c *call) recall(ctx context.Context) error {
	if c.records != nil {
		return nil
	}
	if c.memory == nil || len(c.memory.records) == 0 {
		return c.load(ctx)
	}
	records, versions := c.memory.records, map[string]string{}
	c.memory.records = nil
	for _, b := range records {
		b.record.Versions(versions)
	}
	shown := func() bool { return maps.Equal(versions, c.tracker.options.Cache.RecordVersions(c.store.Owner.UID)) }
	if c.ending() || !c.memory.await(ctx, shown) {
		return c.load(ctx)
	}
	c.recalled = true
	return c.arrange(records)
}

// cached returns the cache's copy of an item's object, and whether to go by it.
func (c *call) cached(ctx context.Context, it *item) (*unstructured.Unstructured, bool) {
	if c.memory == nil || !c.isOwn(it.Cluster) {
		return nil, false
	}
	var obj client.Object
	var held bool
	last, known := c.memory.seen[it.Ref]
	caughtUp := c.memory.await(ctx, func() bool {
		obj, held = c.tracker.options.Cache.Get(ctx, it.kind(), it.key())
		return !held || !known || obj != nil && obj.GetUID() == last.uid && obj.GetGeneration() >= last.generation
	})
	if obj == nil {
		// An object that was there may merely not have reached the cache.
		return nil, held && (it.previous.Kind == "" || it.previous.Pending || it.previous.Gone)
	}
	if !caughtUp {
		return nil, false
	}
	if _, untyped := obj.(runtime.Unstructured); !untyped &&
		last.asDeclared != "" && last.version == obj.GetResourceVersion() {
		obj.SetManagedFields(nil) // they have been judged, and cost more to convert than all the rest
	}
	u, err := object.Unstructured(obj, it.kind())
	return u, err == nil
}

func (c *call) seenAsDeclared(it *item) bool {
	return c.memory != nil && c.memory.seen[it.Ref].asDeclared == it.fingerprint()
}

// sight must not be called concurrently.
func (c *call) sight(it *item) {
	if c.memory == nil || it.live == nil || it.err != nil {
		return
	}
	s := sighting{uid: it.live.GetUID(), generation: it.live.GetGeneration(), version: it.live.GetResourceVersion()}
	if it.asDeclared {
		s.asDeclared = it.fingerprint()
	}
	c.memory.seen[it.Ref] = s
	if it.operation != syncer.Unchanged {
		c.memory.written = time.Now()
	}
}

// fingerprint changes with the manifest, and with anything in the object that
// could be drift. A generation counts the changes outside metadata and status.
func (it *item) fingerprint() string {
	var state any = it.live.GetGeneration()
	if it.live.GetGeneration() == 0 || it.rules.Update.Replace {
		state = it.live.GetResourceVersion()
	}
	metadata := fields.Within(it.live.Object["metadata"], it.desired.Object["metadata"])
	data, _ := json.Marshal([]any{it.hash, it.rules.KeepOnRepair, it.live.GetUID(), state, metadata}) // it came from JSON
	return hash(data)
}
