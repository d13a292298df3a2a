package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/managed"
)

// ErrRaced reports that another write replaced the record that a write began from.
var ErrRaced = errors.New("the record is no longer current")

// A Record is one state of one object. It must not be modified once committed.
type Record struct {
	Object client.Object
	// Resource is the version of the resource that Object was written in.
	Resource *catalog.Resource
	// Pending holds the writes whose managedFields nobody has asked for yet.
	Pending *managed.History
	// Size is the length of the object's stored encoding.
	Size int

	// Commit sets the remaining fields.
	Key     client.ObjectKey
	Labels  map[string]string
	Version uint64

	// Encoded caches the form in which the record was last sent.
	Encoded atomic.Pointer[Encoding]
	// Fields caches a typed object as unstructured content.
	Fields atomic.Pointer[map[string]any]
	// Decoded caches the object in the Go type that a client last asked for.
	Decoded atomic.Pointer[client.Object]
	// Metadata caches the metadata of an unstructured object in its Go type.
	Metadata atomic.Pointer[metav1.PartialObjectMetadata]
}

// An Encoding is a record in one wire format.
type Encoding struct {
	Format Format
	Data   []byte
	// Document is the protobuf envelope that Data is a part of, and nil for JSON.
	Document []byte
}

// A Format says how a record was encoded. Its zero value is the object's JSON.
type Format struct{ Protobuf, MetadataOnly, ManagedFields bool }

// An Event is a committed write. Old is nil for a creation and New for a removal.
type Event struct {
	Version  uint64
	Old, New *Record
}

// Latest returns the newest state that the event holds.
func (e Event) Latest() *Record { return cmp.Or(e.New, e.Old) }

// A Store holds every resource of one cluster. It is safe for concurrent use.
type Store struct {
	mu        sync.RWMutex
	version   uint64
	tables    map[schema.GroupResource]*table
	observers []func(context.Context, Event)
}

// New returns an empty store whose versions start above first.
func New(first uint64) *Store {
	return &Store{version: first, tables: map[schema.GroupResource]*table{}}
}

// Version returns the version of the last write.
func (s *Store) Version() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.version
}

// Observe has f called at each commit, in order, with the store locked.
func (s *Store) Observe(f func(context.Context, Event)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observers = append(s.observers, f)
}

// Get returns the current record, or nil.
func (s *Store) Get(resource schema.GroupResource, key client.ObjectKey) *Record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.tables[resource].get(key)
}

// Count returns the number of objects of a resource.
func (s *Store) Count(resource schema.GroupResource) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if t := s.tables[resource]; t != nil {
		return t.count
	}
	return 0
}

// Commit replaces old with next, either of which may be nil, and gives
// next.Object its resourceVersion. It returns ErrRaced unless old is current.
func (s *Store) Commit(ctx context.Context, old, next *Record) (version uint64, err error) {
	if next != nil {
		next.Key, next.Labels = client.ObjectKeyFromObject(next.Object), next.Object.GetLabels()
	}
	event := Event{Old: old, New: next}
	subject := event.Latest()

	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.table(subject.Resource.Storage)
	if t.get(subject.Key) != old {
		return 0, ErrRaced
	}
	s.version++
	event.Version = s.version
	if next != nil {
		next.Version = s.version
		next.Object.SetResourceVersion(strconv.FormatUint(s.version, 10))
	}
	t.apply(event)
	for _, observe := range s.observers {
		observe(ctx, event)
	}
	t.log.append(event)
	return s.version, nil
}

// All returns every current record, ordered by resource and then by key.
func (s *Store) All() []*Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	var records []*Record
	for _, resource := range slices.SortedFunc(maps.Keys(s.tables), func(a, b schema.GroupResource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource))
	}) {
		for _, e := range s.tables[resource].ordered() {
			records = append(records, e.record)
		}
	}
	return records
}

func (s *Store) table(resource schema.GroupResource) *table {
	t := s.tables[resource]
	if t == nil {
		t = &table{namespaces: map[string]map[string]*entry{}}
		s.tables[resource] = t
	}
	return t
}
