package conformance

import (
	"context"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/keeper/claimer"
)

const (
	ownerLabel     = "conformance.seatrial.dev/owner"
	claimFinalizer = "conformance.seatrial.dev/claimed"
)

// ClaimerAdapter gives the implementation's counterparts of claimer.Claimer's
// Claim and of claimer.Handler.
type ClaimerAdapter struct {
	Claim func(
		c claimer.Claimer[client.Object], ctx context.Context, candidates []client.Object,
	) ([]client.Object, error)
	Handler func(c client.Client, ownerType client.Object, nameLabel string) (handler.EventHandler, error)
}

// Claimer checks a claimer, apart from the pitfalls named in skip. It returns
// the failures joined.
func Claimer(ctx context.Context, c client.Client, adapter ClaimerAdapter, skip ...string) error {
	return run(ctx, c, claimerPitfalls, skip, func(t *trial) claimTrial {
		return claimTrial{t, adapter, t.storedConfigMap("owner")}
	})
}

var claimerPitfalls = []pitfall[claimTrial]{
	{"basics", "it adopts, keeps, releases and ignores by selector and controller", claimTrial.basics},
	{"terminating", "the owner or the object terminates: keep, but neither adopt nor release", claimTrial.terminating},
	{"vanished-object", "an object vanishes: no error", claimTrial.vanishedObject},
	{"stale-owner", "the owner is deleted or recreated while cached: adopt nothing", claimTrial.staleOwner},
	{"owner-reads", "one uncached read of the owner, and only to adopt", claimTrial.ownerReads},
	{
		"changed-object", "the object is recreated, relabelled or claimed before the patch: leave it",
		claimTrial.changedObject,
	},
	{"custom-resource", "the target is a custom resource: no strategic merge patch", claimTrial.customResource},
	{"modified-cache", "a patch fails: cached inputs remain unmodified", claimTrial.modifiedCache},
	{"moved-label", "the label names another owner: release, and enqueue both", claimTrial.movedLabel},
	{"other-group", "another API group has the same Kind: compare groups too", claimTrial.otherGroup},
	{"eager-handler", "a watch event arrives: only enqueue, and only owners that exist", claimTrial.eagerHandler},
	{"empty-selector", "the selector is empty: reject it", claimTrial.emptySelector},
}

type claimTrial struct {
	*trial
	adapter ClaimerAdapter
	owner   *corev1.ConfigMap
}

func (t claimTrial) claimWith(selector labels.Selector, candidates ...client.Object) ([]string, error) {
	owned, err := t.adapter.Claim(claimer.Claimer[client.Object]{
		Client: t.client, Reader: t.client, Owner: t.owner, Selector: selector, Finalizers: []string{claimFinalizer},
	}, t.ctx, candidates)
	var names []string
	for _, obj := range owned {
		names = append(names, obj.GetName())
	}
	slices.Sort(names)
	return names, err
}

func (t claimTrial) claim(candidates ...client.Object) ([]string, error) {
	return t.claimWith(labels.SelectorFromSet(labels.Set{ownerLabel: "owner"}), candidates...)
}

func (t claimTrial) expectClaim(want []string, candidates ...client.Object) {
	owned, err := t.claim(candidates...)
	t.must(err)
	t.expect(slices.Equal(owned, want), "it returned %q as owned, not %q", owned, want)
}

// candidate stores an object whose label names an owner.
func (t claimTrial) candidate(name, labelled string, owners ...metav1.OwnerReference) *corev1.ConfigMap {
	cm := t.configMap(name)
	cm.Labels, cm.OwnerReferences = map[string]string{ownerLabel: labelled}, owners
	t.create(cm)
	return cm
}

func (t claimTrial) expectControl(want bool, when string, objects ...client.Object) {
	for _, obj := range objects {
		t.expect(metav1.IsControlledBy(live(t.trial, obj), t.owner) == want, "%s, the owner's control of %q is %t",
			when, obj.GetName(), !want)
	}
}

func (t claimTrial) basics() {
	other := t.storedConfigMap("other")
	bystander := controllerRef(other)
	bystander.Controller = nil
	orphan, stray := t.candidate("orphan", "owner", bystander), t.candidate("stray", "nobody")
	ours, theirs := t.candidate("ours", "owner", controllerRef(t.owner)), t.candidate("theirs",
		"owner", controllerRef(other))
	abroad := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.newNamespace(), Name: "abroad", Labels: ours.Labels},
	}
	t.create(abroad)
	t.expectClaim([]string{"orphan", "ours"}, orphan, stray, ours, theirs, abroad)
	t.expectControl(true, "after a claim", orphan, ours)
	t.expectControl(false, "after a claim", stray, theirs, abroad)
	adopted := live(t.trial, orphan)
	t.expect(reflect.DeepEqual(metav1.GetControllerOf(adopted), new(controllerRef(t.owner))),
		"the reference does not block the owner's deletion")
	t.expect(slices.Contains(adopted.Finalizers, claimFinalizer), "adoption added no finalizer")

	t.patch(orphan, `{"metadata":{"labels":null,"finalizers":[%q,"example.com/theirs"]}}`, claimFinalizer)
	t.expectClaim(nil, live(t.trial, orphan))
	released := live(t.trial, orphan)
	t.expect(reflect.DeepEqual(released.OwnerReferences, []metav1.OwnerReference{bystander}),
		"release left the references %v", released.OwnerReferences)
	t.expect(slices.Equal(released.Finalizers, []string{"example.com/theirs"}), "release left the finalizers %q",
		released.Finalizers)
}

func (t claimTrial) terminating() {
	dying := t.candidate("dying", "owner")
	t.terminate(dying)
	t.expectNoWrite("given a terminating object", func() { t.expectClaim(nil, live(t.trial, dying)) })
	ours, unwanted := t.candidate("ours", "owner", controllerRef(t.owner)), t.candidate("unwanted",
		"nobody", controllerRef(t.owner))
	t.terminate(t.owner)
	t.owner = live(t.trial, t.owner)
	t.expectNoWrite("given a terminating owner", func() {
		t.expectClaim([]string{"ours"}, ours, unwanted, t.candidate("orphan", "owner"))
	})
}

func (t claimTrial) vanishedObject() {
	orphan, unwanted := t.candidate("orphan", "owner"), t.candidate("unwanted", "nobody", controllerRef(t.owner))
	t.remove(orphan)
	t.remove(unwanted)
	t.expectClaim(nil, orphan, unwanted)
}

func (t claimTrial) staleOwner() {
	first, second := t.candidate("first", "owner"), t.candidate("second", "owner")
	claim := func() error { _, err := t.claim(first, second); return err }
	t.during(func() { t.expectRefusal("an owner that cannot be read", claim) },
		faults.On(faults.Get, t.owner).Nth(1).Timeout())
	t.terminate(t.owner)
	t.expectRefusal("an owner that has begun to terminate", claim)
	t.patch(t.owner, letGo)
	t.expectRefusal("a deleted owner", claim)
	t.storedConfigMap("owner")
	t.expectRefusal("a recreated owner", claim)
}

func (t claimTrial) ownerReads() {
	reads := func(candidates ...client.Object) int {
		t.faults.ClearCalls()
		_, err := t.claim(candidates...)
		t.must(err)
		return len(slices.DeleteFunc(t.faults.Calls(), func(r faults.Record) bool {
			return r.Verb != faults.Get || r.Name != "owner"
		}))
	}
	n := reads(t.candidate("ours", "owner", controllerRef(t.owner)),
		t.candidate("unwanted", "nobody", controllerRef(t.owner)))
	t.expect(n == 0, "with nothing to adopt, it read the owner %d times", n)
	n = reads(t.candidate("first", "owner"), t.candidate("second", "owner"))
	t.expect(n == 1, "for two adoptions, it read the owner %d times", n)
}

func (t claimTrial) changedObject() {
	rival := t.storedConfigMap("rival")
	race := func(name string, change func(*corev1.ConfigMap)) *corev1.ConfigMap {
		cm := t.candidate(name, "owner")
		t.during(func() {
			owned, _ := t.claim(cm.DeepCopy()) // a conflict may be returned
			t.expect(len(owned) == 0, "it returned the %s object as owned", name)
		}, t.meanwhile(faults.Write, cm, func() { change(cm) }))
		t.expectControl(false, "though it changed", cm)
		return live(t.trial, cm)
	}
	race("recreated", t.recreate)
	race("relabelled", func(cm *corev1.ConfigMap) { t.patch(cm, `{"metadata":{"labels":null}}`) })
	claimed := race("claimed", func(cm *corev1.ConfigMap) {
		t.must(t.admin.Update(t.ctx, controlled(cm.DeepCopy(), rival)))
	})
	t.expect(metav1.IsControlledBy(claimed, rival), "the rival's reference was lost")
}

func (t claimTrial) customResource() {
	crd, gadget := t.gadgets("v1")
	t.install(crd, gadget)
	gadget.SetLabels(map[string]string{ownerLabel: "owner"})
	t.create(gadget)
	t.expectClaim([]string{"gadget"}, gadget)
	t.patch(gadget, `{"metadata":{"labels":null}}`)
	t.expectClaim(nil, live(t.trial, gadget))
	t.expectControl(false, "after its release", gadget)
}

func (t claimTrial) modifiedCache() {
	inputs := []*corev1.ConfigMap{
		t.candidate("orphan", "owner"), t.candidate("unwanted", "nobody", controllerRef(t.owner)),
	}
	for _, input := range inputs {
		before := input.DeepCopy()
		t.during(func() {
			_, err := t.claim(input)
			t.expect(err != nil, "the failure to patch %q was not returned", input.Name)
		}, faults.On(faults.Write, input).ServerError())
		t.expect(reflect.DeepEqual(before, input), "the input %q was modified", input.Name)
	}
}

// recordingQueue notes the names added to it.
type recordingQueue struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
	names []string
}

func (q *recordingQueue) Add(r reconcile.Request) { q.names = append(q.names, r.Name) }

func (t claimTrial) expectEnqueued(when string, send func(handler.EventHandler, *recordingQueue), want ...string) {
	h, err := t.adapter.Handler(t.client, &corev1.ConfigMap{}, ownerLabel)
	t.must(err)
	q := &recordingQueue{}
	t.expectNoWrite(when, func() { send(h, q) })
	slices.Sort(q.names)
	got := slices.Compact(q.names)
	t.expect(slices.Equal(got, want), "%s, it enqueued %q, not %q", when, got, want)
}

func (t claimTrial) created(obj client.Object) func(handler.EventHandler, *recordingQueue) {
	return func(h handler.EventHandler, q *recordingQueue) { h.Create(t.ctx, event.CreateEvent{Object: obj}, q) }
}

func (t claimTrial) movedLabel() {
	t.storedConfigMap("next")
	before := t.candidate("moved", "owner", controllerRef(t.owner))
	t.patch(before, `{"metadata":{"labels":{%q:"next"}}}`, ownerLabel)
	after := live(t.trial, before)
	t.expectEnqueued("when the label changed", func(h handler.EventHandler, q *recordingQueue) {
		h.Update(t.ctx, event.UpdateEvent{ObjectOld: before, ObjectNew: after}, q)
	}, "next", "owner")
	t.expectClaim(nil, after)
	t.expectControl(false, "though its label names another", after)
}

func (t claimTrial) otherGroup() {
	cm := controlled(t.configMap("child"), t.owner)
	t.expectEnqueued("for the owner's child", t.created(cm), "owner")
	cm.OwnerReferences[0].APIVersion = "example.com/v1"
	t.expectEnqueued("for the child of another group's ConfigMap", t.created(cm))
}

func (t claimTrial) eagerHandler() {
	orphan := t.candidate("orphan", "owner")
	t.expectEnqueued("for a new orphan", t.created(orphan), "owner")
	t.expectEnqueued("for a deleted orphan", func(h handler.EventHandler, q *recordingQueue) {
		h.Delete(t.ctx, event.DeleteEvent{Object: orphan}, q)
	}, "owner")
	t.expectEnqueued("for a missing owner", t.created(t.candidate("lost", "nobody")))
	t.during(func() { t.expectEnqueued("when the owner could not be read", t.created(orphan), "owner") },
		faults.On(faults.Get, t.owner).Timeout().Optional())
}

func (t claimTrial) emptySelector() {
	orphan, ours := t.candidate("orphan", "owner"), t.candidate("ours", "owner", controllerRef(t.owner))
	for _, selector := range []labels.Selector{labels.Everything(), labels.Nothing(), nil} {
		t.expectRefusal("an empty selector", func() error { _, err := t.claimWith(selector, orphan, ours); return err })
	}
}
