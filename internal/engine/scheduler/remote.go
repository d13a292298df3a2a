package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// A remoteStore is a real cluster. The run learns of its changes by listing each kind
// that is used: before and after every call, and while it waits. A change to the object
// of the call is the caller's, and any other is Kubernetes' own.
type remoteStore struct {
	run     *run
	cluster *backend.Cluster

	mu sync.Mutex // held while listing, so that changes are taken in order
	// known holds the last listing of each kind.
	known map[schema.GroupKind]map[trace.Key]client.Object
}

func (r *run) openRemote(name string, options memory.Options) (*rest.Config, error) {
	opened, err := backend.Open(r.ctx, name, options)
	if err != nil {
		return nil, err
	}
	if opened.Config == nil {
		return nil, errors.Join(
			fmt.Errorf("a scenario runs a real manager, which needs an API server, and the %s backend has none", name),
			opened.Close(false))
	}
	s := &remoteStore{run: r, cluster: opened, known: map[schema.GroupKind]map[trace.Key]client.Object{}}
	r.cluster = cluster{
		client: opened.Client, namespace: opened.Namespace,
		standIns: opened.Controllers, latency: 6 * time.Millisecond, store: s,
	}
	r.cluster.confined = name == backend.Existing
	s.catchUp(r.ctx, trace.Key{Kind: "Namespace"})
	for _, step := range r.user.steps {
		s.catchUp(r.ctx, step.Target)
	}
	return opened.Operator, nil
}

func (*remoteStore) changesUnseen() bool { return true }

func (s *remoteStore) close(failed bool) error { return s.cluster.Close(failed) }

func (s *remoteStore) watch(req *http.Request, gate watchGate, send sender) (*http.Response, error) {
	return relayWatch(req, gate, send)
}

// touch moves an object's resourceVersion.
func (s *remoteStore) touch(ctx context.Context, key trace.Key) {
	obj, err := s.blank(key.GroupKind())
	if err != nil {
		return
	}
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	for _, patch := range inject.Touch() {
		_ = s.cluster.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(patch))) // it may be gone
	}
	s.catchUp(ctx, key)
}

func (s *remoteStore) blank(kind schema.GroupKind) (*unstructured.Unstructured, error) {
	mapping, err := s.cluster.Client.RESTMapper().RESTMapping(kind)
	if err != nil {
		return nil, err
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(mapping.GroupVersionKind)
	return obj, nil
}

func (s *remoteStore) catchUp(ctx context.Context, key trace.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kinds := []schema.GroupKind{key.GroupKind()}
	if key.Kind == "" {
		kinds = slices.SortedFunc(maps.Keys(s.known), func(a, b schema.GroupKind) int {
			return strings.Compare(a.String(), b.String())
		})
	}
	for _, kind := range kinds {
		// A kind that the cluster lacks is for the caller to be told of.
		if like, err := s.blank(kind); err == nil && key.IsState() {
			if err := s.refresh(ctx, like.GroupVersionKind()); err != nil {
				s.run.locked(func() { s.run.recorder.fail(fmt.Errorf("listing %s: %w", kind, err)) })
			}
		}
	}
}

func (s *remoteStore) refresh(ctx context.Context, kind schema.GroupVersionKind) error {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := s.cluster.Client.List(s.run.ctx, list); err != nil {
		return err
	}
	before, seen := s.known[kind.GroupKind()]
	now := map[trace.Key]client.Object{}
	s.known[kind.GroupKind()] = now
	for i := range list.Items {
		obj := catalog.AsStored(kind, &list.Items[i]) // reports know Secrets by their type
		key := trace.KeyOf(kind.GroupKind(), obj)
		now[key] = obj
		switch old := before[key]; {
		case !seen:
			s.run.locked(func() { s.run.world.preexisting(key, obj) })
		case old != nil && old.GetUID() != obj.GetUID():
			s.report(ctx, trace.Change{Key: key, Old: old})
			fallthrough
		case old == nil:
			s.report(ctx, trace.Change{Key: key, New: obj})
		case old.GetResourceVersion() != obj.GetResourceVersion():
			s.report(ctx, trace.Change{Key: key, Old: old, New: obj})
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(before), trace.Key.Compare) {
		if now[key] == nil {
			s.report(ctx, trace.Change{Key: key, Old: before[key]})
		}
	}
	return nil
}

func (s *remoteStore) report(ctx context.Context, c trace.Change) {
	r := s.run
	if why, ok := ctx.Value(causeKey{}).(cause); !ok || !causes(why.entry, c) {
		e := &trace.Entry{Role: trace.Builtin, Actor: "kubernetes", Verb: trace.VerbTask}
		if c.New == nil || c.Old != nil && len(c.New.GetOwnerReferences()) < len(c.Old.GetOwnerReferences()) {
			e.Actor = "collector"
		}
		r.locked(func() { ctx = withCause(ctx, r.recorder.record(e), nil) })
	}
	r.world.observe(ctx, c, 0)
}

// causes reports whether a change is to the object that an entry wrote.
func causes(e *trace.Entry, c trace.Change) bool {
	switch {
	case e.Key.Kind == "":
		return true
	case e.Key.GroupKind() != c.Key.GroupKind():
		return false
	case c.Old == nil && c.New.GetGenerateName() == e.Key.Name:
		return true
	}
	return e.Key.Name == "" || e.Key.Name == c.Key.Name
}
