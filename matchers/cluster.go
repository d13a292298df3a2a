package matchers

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ClusterMatcher is a matcher that can read a cluster, which In names. It then reads
// its object afresh at each match.
type ClusterMatcher struct{ located[*ClusterMatcher] }

func newClusterMatcher(name string, want func() string, check func(*reader) func(any) (verdict, error)) *ClusterMatcher {
	m := new(ClusterMatcher)
	m.self = m
	m.init(name, want, check(&m.reader))
	return m
}

// located gives a matcher of type M a cluster to read.
type located[M any] struct {
	base
	reader reader
	self   M
}

// In names the cluster to read.
func (l *located[M]) In(c client.Client) M {
	l.reader.client = c
	return l.self
}

// WithContext sets the context of the reads, which is otherwise context.Background.
func (l *located[M]) WithContext(ctx context.Context) M {
	l.reader.ctx = ctx
	return l.self
}

// reader reads objects as unstructured, which a manager's client does not take
// from its cache, and for which it starts no informer.
type reader struct {
	client client.Client
	ctx    context.Context
}

var errNoCluster = errors.New("this takes a look at the cluster: add .In(client) to the matcher")

func (r *reader) context() context.Context {
	if r.ctx == nil {
		return context.Background()
	}
	return r.ctx
}

// get returns nil for NotFound.
func (r *reader) get(kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	u := new(unstructured.Unstructured)
	u.SetGroupVersionKind(kind)
	err := r.client.Get(r.context(), client.ObjectKey{Namespace: namespace, Name: name}, u)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", kind.Kind, name, err)
	}
	u.SetGroupVersionKind(kind)
	return u, nil
}

func (r *reader) kindOf(obj object) (schema.GroupVersionKind, error) {
	switch {
	case r.client == nil:
		return schema.GroupVersionKind{}, errNoCluster
	case obj.GetName() == "":
		return schema.GroupVersionKind{}, errors.New("it has no name")
	}
	return r.client.GroupVersionKindFor(obj.Object)
}

// live returns the stored state of obj, or nil if it is gone or a namesake has replaced it.
func (r *reader) live(obj object) (*unstructured.Unstructured, error) {
	kind, err := r.kindOf(obj)
	if err != nil {
		return nil, err
	}
	u, err := r.get(kind, obj.GetNamespace(), obj.GetName())
	if u == nil || obj.GetUID() != "" && u.GetUID() != obj.GetUID() {
		return nil, err
	}
	return u, nil
}

// mustLive is live for an object about which nothing can be said once it is gone.
func (r *reader) mustLive(obj object) (*unstructured.Unstructured, error) {
	u, err := r.live(obj)
	if u == nil && err == nil {
		message := fmt.Sprintf("%s%s is not in the cluster", obj, uidNote(obj.GetUID()))
		err = &apierrors.StatusError{ErrStatus: metav1.Status{Reason: metav1.StatusReasonNotFound, Message: message}}
	}
	return u, err
}

var errNeverRead = errors.New("it was never read: get it from the cluster first, or add .In(client) to the matcher")

// present returns the state of obj that is to be judged: the stored one if a cluster
// was named, and otherwise obj itself. An object that was never read is judged only if
// it shows what is asked about, since it lacks that whatever the cluster holds.
func (r *reader) present(obj object, shows func(object) bool) (object, error) {
	if r.client == nil {
		if obj.neverRead() && !shows(obj) {
			return obj, errNeverRead
		}
		return obj, nil
	}
	u, err := r.mustLive(obj)
	if err != nil {
		return obj, err
	}
	return object{u, u.GetKind(), new(u.GroupVersionKind().Group)}, nil
}

// onPresent adapts a check of one object's present state.
func (r *reader) onPresent(shows func(object) bool, check func(object) (bool, string, error)) func(any) (verdict, error) {
	return onObject(func(obj object) (bool, string, error) {
		obj, err := r.present(obj, shows)
		if err != nil {
			return false, "", err
		}
		return check(obj)
	})
}

// newObjectMatcher returns a matcher that needs no cluster, and rereads its object if given one.
func newObjectMatcher(
	name, want string, shows func(object) bool, check func(object) (bool, string, error),
) *ClusterMatcher {
	return newClusterMatcher(name, fixed(want), func(r *reader) func(any) (verdict, error) {
		return r.onPresent(shows, check)
	})
}

func (r *reader) list(kind schema.GroupVersionKind, opts ...client.ListOption) ([]*unstructured.Unstructured, error) {
	list := new(unstructured.UnstructuredList)
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := r.client.List(r.context(), list, opts...); err != nil {
		return nil, fmt.Errorf("listing %s: %w", kind.GroupKind(), err)
	}
	items := make([]*unstructured.Unstructured, len(list.Items))
	for i := range list.Items {
		items[i] = &list.Items[i]
		items[i].SetGroupVersionKind(kind)
	}
	return items, nil
}
