package inject

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"
)

// Reactors applies the rules to the calls of a fake clientset, ahead of the
// reactors that it has now.
func (in *Injector) Reactors(fake *clienttesting.Fake) {
	r := &reactor{injector: in, fake: fake}
	fake.PrependReactor("*", "*", r.react)
	fake.PrependWatchReactor("*", r.watch)
	r.own, r.ownWatch = fake.ReactionChain[0], fake.WatchReactionChain[0]
}

type reactor struct {
	injector *Injector
	fake     *clienttesting.Fake
	own      clienttesting.Reactor
	ownWatch clienttesting.WatchReactor
}

// handle runs with the fake unlocked. The fake holds its lock around reactors,
// so a held call would stop all others, and a hook that used the clientset
// would deadlock.
func (r *reactor) handle(ex *reaction) error {
	r.fake.Unlock()
	defer r.fake.Lock()
	return r.injector.handle(context.Background(), &ex.call, ex, nil)
}

func (r *reactor) react(action clienttesting.Action) (bool, runtime.Object, error) {
	ex := &reaction{reactor: r, action: action, handled: true}
	if !ex.describe() {
		return false, nil, nil
	}
	err := r.handle(ex)
	return ex.handled, ex.result, err
}

func (r *reactor) watch(action clienttesting.Action) (bool, watch.Interface, error) {
	ex := &reaction{reactor: r, action: action, handled: true}
	if !ex.describe() {
		return false, nil, nil
	}
	if err := r.handle(ex); err != nil || ex.watcher == nil {
		return ex.handled, nil, err
	}
	return true, r.injector.relay(context.Background(), ex.call, ex.watcher), nil
}

// chainLink is a Reactor or a WatchReactor.
type chainLink[Result any] interface {
	comparable
	Handles(clienttesting.Action) bool
	React(clienttesting.Action) (bool, Result, error)
}

// passOn offers an action to the reactors behind own, under the fake's lock as they expect.
func passOn[Result any, Link chainLink[Result]](
	fake *clienttesting.Fake, chain *[]Link, own Link, action clienttesting.Action,
) (handled bool, result Result, err error) {
	fake.Lock()
	defer fake.Unlock()
	for _, link := range (*chain)[slices.Index(*chain, own)+1:] {
		if link.Handles(action) {
			if handled, result, err := link.React(action); handled {
				return true, result, err
			}
		}
	}
	return false, result, nil
}

// reaction is the exchange of a fake clientset.
type reaction struct {
	*reactor
	call   Call
	action clienttesting.Action

	handled bool
	result  runtime.Object
	watcher watch.Interface
	// unversioned is set if the store turns out to keep no resourceVersions, as
	// client-go's own does not, and so will not notice a competing write.
	unversioned bool
}

func (r *reaction) describe() bool {
	gvr := r.action.GetResource()
	c := &r.call
	*c = Call{
		Group: gvr.Group, Version: gvr.Version, Resource: gvr.Resource,
		Subresource: r.action.GetSubresource(), Namespace: r.action.GetNamespace(),
	}
	c.Kind = builtin().kinds[gvr.GroupResource()]
	var dryRun []string
	switch a := r.action.(type) {
	case clienttesting.GetActionImpl:
		c.Verb, c.Name = Get, a.Name
	case clienttesting.ListActionImpl:
		c.Verb = List
	case clienttesting.WatchActionImpl:
		c.Verb = Watch
	case clienttesting.CreateActionImpl:
		c.Verb, c.Name, dryRun = Create, cmp.Or(a.Name, nameOf(a.Object)), a.CreateOptions.DryRun
	case clienttesting.UpdateActionImpl:
		c.Verb, c.Name, dryRun = Update, nameOf(a.Object), a.UpdateOptions.DryRun
	case clienttesting.PatchActionImpl:
		c.Verb, c.Name, dryRun = patchVerb(a.PatchType), a.Name, a.PatchOptions.DryRun
	case clienttesting.DeleteActionImpl:
		c.Verb, c.Name, dryRun = Delete, a.Name, a.DeleteOptions.DryRun
	case clienttesting.DeleteCollectionActionImpl:
		c.Verb, dryRun = DeleteAllOf, a.DeleteOptions.DryRun
	}
	c.DryRun = len(dryRun) > 0
	return c.Verb != 0
}

func nameOf(obj runtime.Object) string {
	if m, ok := obj.(metav1.Object); ok {
		return cmp.Or(m.GetName(), m.GetGenerateName())
	}
	return ""
}

func (r *reaction) send(context.Context) (err error) {
	if r.call.Verb == Watch {
		r.handled, r.watcher, err = passOn[watch.Interface](r.fake, &r.fake.WatchReactionChain, r.ownWatch, r.action)
	} else {
		r.handled, r.result, err = passOn[runtime.Object](r.fake, &r.fake.ReactionChain, r.own, r.action)
		// Reporting no answer would have the fake offer the action to the same reactors again.
		r.handled = r.handled || r.call.Verb == DeleteAllOf
	}
	return err
}

// aside makes a call of our own, which the fake does not record.
func (r *reaction) aside(action clienttesting.Action) (runtime.Object, error) {
	_, result, err := passOn[runtime.Object](r.fake, &r.fake.ReactionChain, r.own, action)
	if err == nil && result == nil {
		err = errors.New("no reactor gave an object")
	}
	return result, err
}

func (r *reaction) detach() (func(context.Context) error, error) {
	action := r.action.DeepCopy()
	return func(context.Context) error {
		_, err := r.aside(action)
		return err
	}, nil
}

func (r *reaction) inspect(req *Request) {
	switch a := r.action.(type) {
	case interface{ GetObject() runtime.Object }:
		req.Object = toUnstructured(a.GetObject())
	case clienttesting.PatchActionImpl:
		if r.call.Verb == Apply {
			req.Object = decodeObject(a.Patch)
		} else {
			req.Patch = a.Patch
		}
	case interface{ GetListOptions() metav1.ListOptions }:
		req.setListOptions(a.GetListOptions())
	}
}

func (r *reaction) fetch() (runtime.Object, error) {
	if r.call.Verb == List {
		return r.aside(r.action)
	}
	return r.aside(clienttesting.NewGetAction(r.action.GetResource(), r.call.Namespace, r.call.Name))
}

func (r *reaction) read(context.Context) (*unstructured.Unstructured, error) {
	obj, err := r.fetch()
	if err != nil {
		return nil, err
	}
	gvk := schema.GroupVersionKind{Group: r.call.Group, Version: r.call.Version, Kind: r.call.Kind}
	if gvk.Kind != "" && meta.IsListType(obj) {
		gvk.Kind += "List"
	}
	content, err := contentOf(obj, gvk)
	if err == nil {
		r.injector.goTypes.Store(r.typeKey(), reflect.TypeOf(obj).Elem())
	}
	return content, err
}

// typeKey names the Go type that the clientset asserts on the result.
func (r *reaction) typeKey() any {
	return struct {
		fake     *clienttesting.Fake
		resource schema.GroupVersionResource
		list     bool
	}{r.fake, r.action.GetResource(), r.call.Verb == List}
}

func (r *reaction) serve(content *unstructured.Unstructured) error {
	goType, ok := r.injector.goTypes.Load(r.typeKey())
	if !ok { // the answer came through another adapter
		if _, err := r.read(context.Background()); err != nil {
			return err
		}
		goType, _ = r.injector.goTypes.Load(r.typeKey())
	}
	r.result = reflect.New(goType.(reflect.Type)).Interface().(runtime.Object)
	return fill(r.result, content)
}

func (r *reaction) merge(_ context.Context, patch []byte) error {
	version := func(obj runtime.Object) string {
		v, _ := meta.NewAccessor().ResourceVersion(obj)
		return v
	}
	before, err := r.fetch()
	if err != nil {
		return err
	}
	after, err := r.aside(clienttesting.NewPatchActionWithOptions(r.action.GetResource(), r.call.Namespace, r.call.Name,
		types.MergePatchType, patch, metav1.PatchOptions{FieldManager: competitor}))
	if err != nil {
		return err
	}
	r.unversioned = version(before) == version(after) && !reflect.DeepEqual(before, after)
	return nil
}
