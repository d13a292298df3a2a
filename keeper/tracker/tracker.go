package tracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/record"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// Options configure a [Tracker]. Only Namespace is required.
type Options struct {
	// Namespace holds the records. Whoever can edit them decides what the
	// controller applies, so name the controller's own and not a tenant's.
	Namespace string
	// Name tells apart trackers that serve one owner ("keeper"), and is the field
	// manager of what they write. It is a DNS label, is stored in records and
	// marks, and must not change.
	Name string
	// Reader reads past the cache. The default reads unstructured objects
	// through the client, which a manager's client does not cache.
	Reader client.Reader
	// Connector reaches other clusters, and this one under another identity.
	Connector Connector
	// Compression of new records is "gzip", "zstd" or none. All are always read.
	Compression string
	// Parallelism limits the requests in flight in one call (10).
	Parallelism int
	Admission   Admission
	// IgnoreOrphaning does without the ControllerRevision that is put beside an
	// owner none of whose objects can refer to it. Those objects may then be
	// deleted although the owner was deleted with the Orphan policy.
	IgnoreOrphaning bool
	// Cache, if set, spares the requests of a call that changes nothing.
	Cache Cache
	// OnChange, if set, hears what is done to each object. It may be called
	// concurrently, and must not call the tracker.
	OnChange func(context.Context, Ref, Change)
}

// Change is what the tracker did to an object.
type Change string

// The changes.
const (
	Created  Change = "Created"
	Updated  Change = "Updated"
	Deleted  Change = "Deleted"
	Released Change = "Released"
	// Abandoned is for an object that is passed over under CollectOptions.SkipForbidden.
	Abandoned Change = "Abandoned"
)

func (t *Tracker) note(ctx context.Context, ref Ref, change Change) {
	log.FromContext(ctx).Info(string(change), "object", ref.String())
	if t.options.OnChange != nil {
		t.options.OnChange(ctx, ref, change)
	}
}

// editor is the field manager of the writes that are not to be undone by a later
// apply: those of marks, and those of Manifest.Edit.
func (t *Tracker) editor() client.FieldOwner { return client.FieldOwner(t.options.Name + "-edit") }

// Tracker tracks the objects of any number of owners. Without a Cache it remembers
// nothing between calls. It is safe for concurrent use, and calls that write for
// one owner take turns.
type Tracker struct {
	client  client.Client
	options Options

	mu       sync.Mutex
	busy     map[types.UID]chan struct{} // closed when the owner's turn ends
	memories map[types.UID]*memory
}

// New returns a tracker for owners in the cluster of c. It makes no request.
func New(c client.Client, o Options) (*Tracker, error) {
	if c == nil || o.Namespace == "" {
		return nil, errors.New("tracker: a client and a namespace for the records are required")
	}
	o.Name = cmp.Or(o.Name, "keeper")
	for _, label := range []string{o.Namespace, o.Name} {
		if problems := validation.IsDNS1123Label(label); len(problems) > 0 {
			return nil, fmt.Errorf("tracker: %q: %s", label, strings.Join(problems, "; "))
		}
	}
	_, err := record.Compress(o.Compression, nil)
	if err := errors.Join(err, o.Admission.validate()); err != nil {
		return nil, fmt.Errorf("tracker: %w", err)
	}
	o.Reader = object.Uncached(c, o.Reader)
	o.Parallelism = cmp.Or(max(o.Parallelism, 0), 10)
	return &Tracker{client: c, options: o, busy: map[types.UID]chan struct{}{}, memories: map[types.UID]*memory{}}, nil
}

// Scope is what may differ from owner to owner. The zero value works.
type Scope struct {
	// Version names the present version. The default is the owner's generation.
	// A name cannot be used again while a later version has a record.
	Version  string
	Policies policy.Set
	// As is the identity under which objects are read and written. Records and
	// revisions always use the tracker's own. It needs Options.Connector.
	As rest.ImpersonationConfig
}

// Set is the objects of one owner, as of the owner's state given to [Tracker.For].
type Set struct {
	tracker *Tracker
	owner   client.Object
	scope   Scope
	store   record.Store
	// reference is the owner reference that its objects get.
	reference metav1.OwnerReference
	invalid   error
	batch     *call // set within Batch
}

// For returns the set of an owner that was read from the cluster. It makes no
// request; if the arguments are wrong, every method of the set says so.
func (t *Tracker) For(owner client.Object, scope Scope) *Set {
	if object.IsNil(owner) || owner.GetUID() == "" && owner.GetResourceVersion() == "" {
		return &Set{invalid: errors.New("the owner must have been read from the cluster")}
	}
	kind, err := t.client.GroupVersionKindFor(owner)
	holder := marks.Holder{
		Tracker: t.options.Name, Group: kind.Group, Kind: kind.Kind,
		Namespace: owner.GetNamespace(), Name: owner.GetName(), UID: owner.GetUID(),
	}
	if holder.UID == "" { // the stock fake client gives none
		holder.UID = types.UID(hash(fmt.Append(nil, holder)))
	}
	return &Set{
		tracker: t, owner: object.Copy(owner), scope: scope,
		store: record.Store{
			Client: t.client, Reader: t.options.Reader,
			Namespace: t.options.Namespace, Encoding: t.options.Compression, Owner: holder,
		},
		reference: *metav1.NewControllerRef(owner, kind),
		invalid:   errors.Join(err, scope.Policies.Validate()),
	}
}

// Handler returns an event handler that enqueues every owner of the kind of
// ownerType that holds an object. It works for objects of any cluster.
func (t *Tracker) Handler(ownerType client.Object) (handler.EventHandler, error) {
	kind, err := t.client.GroupVersionKindFor(ownerType)
	if err != nil {
		return nil, fmt.Errorf("tracker: %w", err)
	}
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
		held, _ := marks.Read(obj) // damaged marks name nobody
		var requests []reconcile.Request
		for _, h := range held.Holders {
			if h.Tracker == t.options.Name && h.Group == kind.Group && h.Kind == kind.Kind {
				requests = append(requests,
					reconcile.Request{NamespacedName: client.ObjectKey{Namespace: h.Namespace, Name: h.Name}})
			}
		}
		return requests
	}), nil
}

// takeTurn waits until no other call is writing for an owner. It waits on a
// channel, not a mutex, so that it can be cancelled.
func (t *Tracker) takeTurn(ctx context.Context, owner types.UID) (end func(), err error) {
	for ctx.Err() == nil {
		t.mu.Lock()
		turn, taken := t.busy[owner]
		if !taken {
			turn = make(chan struct{})
			t.busy[owner] = turn
		}
		t.mu.Unlock()
		if !taken {
			return func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				delete(t.busy, owner)
				close(turn)
			}, nil
		}
		select {
		case <-turn:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}
