package tracker_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// The pitfalls are checked in package conformance.

var (
	cm         = testbed.ConfigMap
	configMaps = policy.Selector{Kinds: []string{"ConfigMap"}}
	complete   = tracker.DispatchOptions{Complete: true, AllowEmpty: true}
)

// bed is a cluster with an owner.
type bed struct {
	*testbed.Bed
	owner   *sample.Widget
	options tracker.Options
	scope   tracker.Scope
}

func newBed(t testing.TB) *bed {
	b := &bed{Bed: testbed.New(t), options: tracker.Options{Namespace: testbed.Home}}
	return b.with("owner")
}

// with returns the bed for a new owner.
func (b *bed) with(name string) *bed {
	other := *b
	other.owner = testbed.Create(b.Bed, sample.NewWidget("default", name))
	return &other
}

func (b *bed) set() *tracker.Set {
	t, err := tracker.New(b.Client, b.options)
	b.Must(err)
	return t.For(b.owner, b.scope)
}

func (b *bed) nextGeneration() { b.Patch(b.owner, `{"spec":{"image":"%d"}}`, b.owner.Generation) }

func manifests(objects ...client.Object) []tracker.Manifest {
	batch := make([]tracker.Manifest, len(objects))
	for i, obj := range objects {
		batch[i].Object = obj
	}
	return batch
}

func (b *bed) dispatch(o tracker.DispatchOptions, objects ...client.Object) error {
	_, err := b.set().Dispatch(b.Ctx, manifests(objects...), o)
	return err
}

// rollOut makes the objects all of a new generation.
func (b *bed) rollOut(objects ...client.Object) {
	b.nextGeneration()
	b.Must(b.dispatch(complete, objects...))
}

func (b *bed) repair() {
	_, err := b.set().Repair(b.Ctx)
	b.Must(err)
}

func (b *bed) collect(o tracker.CollectOptions) tracker.Progress {
	progress, err := b.set().Collect(b.Ctx, o)
	b.Must(err)
	return progress
}

// end deletes the owner and collects, and reports whether that is done.
func (b *bed) end() bool {
	b.Terminate(b.owner)
	return b.collect(tracker.CollectOptions{}).Done
}

func (b *bed) records() []corev1.Secret {
	var list corev1.SecretList
	b.Must(b.Admin.List(b.Ctx, &list, client.InNamespace(testbed.Home)))
	return list.Items
}

// names returns the ConfigMaps that exist.
func (b *bed) names() (names []string) {
	var list corev1.ConfigMapList
	b.Must(b.Admin.List(b.Ctx, &list))
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names
}

func (b *bed) data(name string) map[string]string { return testbed.Live(b.Bed, cm(name)).Data }

// released matches an object that its owner has let go of.
func released() OmegaMatcher {
	return And(HaveField("Labels", BeEmpty()), HaveField("OwnerReferences", BeEmpty()),
		HaveField("Annotations", And(HaveLen(1), HaveKey("keeper.seatrial.dev/released-by"))))
}

// abroad moves an object to a namespace from which it cannot refer to the owner.
func abroad(cm *corev1.ConfigMap) *corev1.ConfigMap {
	cm.Namespace = testbed.Home
	return cm
}

func named(names ...string) policy.Selector { return policy.Selector{Names: names} }
