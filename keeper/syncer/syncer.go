package syncer

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/internal/kube/redact"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

// Mode says which writes a [Syncer] may make.
type Mode int

// The patch modes send status separately, through its subresource. The update
// modes write the main resource only.
const (
	CreateOrUpdate Mode = iota
	CreateOrPatch
	UpdateIfPresent
	PatchIfPresent
	// Remove deletes the object if Owner controls it or, without an Owner, if
	// nothing does. If Object has a UID, only that object is deleted.
	Remove
)

var (
	// ErrIgnore is what a callback returns to skip the sync without an error.
	ErrIgnore = errors.New("ignore this object")
	// ErrRenamed reports a callback that changed the object's name or kind.
	ErrRenamed = errors.New("the callback renamed the object")
	// ErrForeign reports an object that has another controller.
	ErrForeign = errors.New("the object has another controller")
	// ErrCrossNamespace reports an object outside its owner's namespace.
	ErrCrossNamespace = errors.New("the object is outside its owner's namespace")
	// ErrStaleOwner reports that an object was not adopted because its owner has
	// been deleted or recreated since it was read.
	ErrStaleOwner = object.ErrStaleOwner
)

// Syncer converges one object. It keeps no state, so it may be reused, also
// concurrently.
type Syncer[T client.Object] struct {
	Client client.Client
	// Reader reads past the cache, where a stale answer would do harm. The default
	// reads unstructured objects through Client, which a manager's does not cache.
	Reader client.Reader
	// Object names the object, and is the starting point if it must be created.
	// It is never modified.
	Object T
	// Mutate edits the stored object, or a copy of Object if there is none. It
	// runs again if the object turns out to exist, and may be nil.
	Mutate func(T) error
	Mode   Mode
	// Owner, if not nil, becomes the controller and receives the events. While
	// it terminates, the object is updated but neither created nor adopted. It is
	// read past the cache before it adopts an object that exists.
	Owner client.Object
	// Recorder may be nil.
	Recorder events.EventRecorder
}

// Sync converges the object. The result is valid even with an error.
func (s Syncer[T]) Sync(ctx context.Context) (Result[T], error) {
	if s.Client == nil || object.IsNil(s.Object) || s.Object.GetName() == "" {
		return Result[T]{}, errors.New("sync: a client and an object with a name are required")
	}
	kind, err := s.Client.GroupVersionKindFor(s.Object)
	if err != nil {
		return Result[T]{}, fmt.Errorf("sync %q: %w", s.Object.GetName(), err)
	}
	if object.IsNil(s.Owner) {
		s.Owner = nil
	}
	p := pass[T]{Syncer: s, kind: kind}
	if err = p.run(ctx); err != nil {
		err = redact.Error(err, p.before, p.wanted)
	} else if p.result.Operation == Unchanged {
		return p.result, nil
	}
	subject := subject{
		kind.Kind, object.Describe(kind.Kind, s.Object.GetNamespace(), s.Object.GetName()), s.Owner, s.Recorder,
	}
	err = subject.report(ctx, &p.result.Outcome, err)
	return p.result, err
}

// pass is the state of one call to Sync.
type pass[T client.Object] struct {
	Syncer[T]
	kind           schema.GroupVersionKind
	before, wanted map[string]any // the object as read, and as mutated
	result         Result[T]
}

func (p *pass[T]) run(ctx context.Context) error {
	if p.Mode < CreateOrUpdate || p.Mode > Remove {
		return fmt.Errorf("unknown mode %d", p.Mode)
	}
	if p.Owner != nil && p.Owner.GetNamespace() != "" && p.Owner.GetNamespace() != p.Object.GetNamespace() {
		return ErrCrossNamespace
	}
	read := object.Blank(p.Object)
	err := p.Client.Get(ctx, client.ObjectKeyFromObject(p.Object), read)
	if apierrors.IsNotFound(err) {
		if err := p.absent(ctx); !apierrors.IsAlreadyExists(err) {
			return err
		}
		// The cache has yet to see it, as happens just after its creation.
		read, err = object.Get(ctx, p.Client, p.Reader, p.Object)
	}
	if err != nil {
		return err
	}
	p.result.Object = read
	if p.Mode == Remove {
		return p.remove(ctx, read)
	}
	err = p.change(ctx, read)
	if !p.creates() && p.vanished(ctx, read, err, false) {
		p.result = Result[T]{}
		return ErrIgnore
	}
	return err
}

func (p *pass[T]) creates() bool { return p.Mode == CreateOrUpdate || p.Mode == CreateOrPatch }

func (p *pass[T]) patches() bool { return p.Mode == CreateOrPatch || p.Mode == PatchIfPresent }

func (p *pass[T]) ownerTerminates() bool { return p.Owner != nil && object.Terminating(p.Owner) }

func (p *pass[T]) absent(ctx context.Context) error {
	switch {
	case p.Mode == Remove:
		return nil
	case !p.creates() || p.ownerTerminates():
		return ErrIgnore
	}
	return p.create(ctx)
}

// vanished reports whether a write failed because the object that was read has
// gone, or, if orReplaced, has given way to a namesake. A failed precondition
// looks the same in either case, and also after a mere edit.
func (p *pass[T]) vanished(ctx context.Context, read T, writeErr error, orReplaced bool) bool {
	if !apierrors.IsNotFound(writeErr) && !apierrors.IsConflict(writeErr) {
		return false
	}
	live, err := object.Get(ctx, p.Client, p.Reader, read)
	return apierrors.IsNotFound(err) || orReplaced && err == nil && live.GetUID() != read.GetUID()
}

func (p *pass[T]) remove(ctx context.Context, read T) error {
	ours := metav1.GetControllerOfNoCopy(read) == nil
	if p.Owner != nil {
		ours = metav1.IsControlledBy(read, p.Owner)
	}
	if uid := p.Object.GetUID(); !ours || uid != "" && uid != read.GetUID() {
		return ErrIgnore
	}
	if object.Terminating(read) {
		return nil
	}
	if err := p.note(&p.before, read, nil); err != nil {
		return err
	}
	err := p.Client.Delete(ctx, object.Copy(read), object.Exactly(read),
		client.PropagationPolicy(metav1.DeletePropagationBackground))
	switch {
	case err == nil:
		p.result = Result[T]{Outcome: Outcome{Operation: Deleted}}
	case p.vanished(ctx, read, err, true):
		p.result = Result[T]{}
		return ErrIgnore
	}
	return err
}

// mutate returns the wanted state of the object, given its present one.
func (p *pass[T]) mutate(from T) (T, error) {
	obj := object.Copy(from)
	if err := p.checkController(obj); err != nil {
		return obj, err
	}
	if p.Mutate != nil {
		if err := p.Mutate(obj); err != nil {
			return obj, err
		}
	}
	if kind, err := p.Client.GroupVersionKindFor(obj); err != nil || kind != p.kind ||
		client.ObjectKeyFromObject(obj) != client.ObjectKeyFromObject(from) {
		return obj, ErrRenamed
	}
	if err := p.checkController(obj); err != nil {
		return obj, err
	}
	// A callback that replaces the metadata must not lift the preconditions.
	obj.SetUID(from.GetUID())
	obj.SetResourceVersion(from.GetResourceVersion())
	if p.Owner != nil && !metav1.IsControlledBy(obj, p.Owner) &&
		(!p.ownerTerminates() || metav1.IsControlledBy(from, p.Owner)) {
		return obj, controllerutil.SetControllerReference(p.Owner, obj, p.Client.Scheme())
	}
	return obj, nil
}

// checkAdoption keeps an object from an owner that has gone, or has just
// orphaned it, since the garbage collector would then delete it. An owner that
// was never read cannot be stale.
func (p *pass[T]) checkAdoption(ctx context.Context, from, to T) error {
	if p.Owner == nil || p.Owner.GetResourceVersion() == "" ||
		metav1.IsControlledBy(from, p.Owner) || !metav1.IsControlledBy(to, p.Owner) {
		return nil
	}
	_, err := object.LiveOwner(ctx, p.Client, p.Reader, p.Owner)
	return err
}

// note keeps a state of the object, even after a failure, whose message must
// not show its payload.
func (p *pass[T]) note(state *map[string]any, obj T, failure error) (err error) {
	if *state, err = p.fields(obj); failure != nil {
		return failure
	}
	return err
}

// checkController compares UIDs, since the controller may be a dead namesake of
// the owner.
func (p *pass[T]) checkController(obj T) error {
	if ref := metav1.GetControllerOfNoCopy(obj); p.Owner != nil && ref != nil && ref.UID != p.Owner.GetUID() {
		return fmt.Errorf("%w: %s %s with UID %s", ErrForeign, ref.Kind, ref.Name, ref.UID)
	}
	return nil
}

// fields returns obj in the form in which states are compared.
func (p *pass[T]) fields(obj T) (map[string]any, error) {
	fields, err := object.Fields(obj)
	if err != nil {
		return nil, err
	}
	if p.kind.GroupKind() == object.Secret {
		object.FoldStringData(fields)
	}
	delete(fields, "apiVersion")
	delete(fields, "kind")
	metadata, _ := fields["metadata"].(map[string]any)
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		delete(metadata, name)
	}
	return fields, nil
}
