package conformance

import (
	"bytes"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// The tracker's pitfalls of ownership, content and input.

func (t *trackTrial) basics() {
	kept, dropped := t.configMap("kept", "k", "1"), t.configMap("dropped")
	dropped.Namespace = t.newNamespace()
	t.rollOut(kept.DeepCopy(), dropped.DeepCopy())
	t.expectStanding("after a dispatch", kept, dropped)
	t.nextGeneration()
	t.rollOut(t.configMap("kept", "k", "2"))
	t.finishCollecting()
	t.expectGone("though no longer wanted", dropped)
	t.expect(t.contains(kept) && !t.contains(dropped), "membership is wrong")
	t.patch(kept, `{"data":{"k":"drift"}}`)
	t.must(t.repair())
	t.expectValue("after a repair", kept, "k", "2")
	t.deleteOwner()
	t.finishCollecting()
	t.expectGone("after its owner", kept)
}

func (t *trackTrial) secret(data map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: t.named("secret"), StringData: data}
}

func (t *trackTrial) needlessWrite() {
	pass := func() {
		t.rollOut(t.configMap("child", "k", "v"), t.secret(map[string]string{"k": "v"}))
		t.finishCollecting()
	}
	pass()
	t.expectNoWrite("with nothing to change", pass)
}

func (t *trackTrial) foreignObject() {
	t.storedConfigMap("unowned")
	t.create(controlled(t.configMap("controlled"), t.storedConfigMap("controller")))
	t.as(t.newOwner(t.namespace, "other")).rollOut(t.configMap("tracked"))
	t.expectRefusal("an unowned object", func() error { return t.dispatch(t.configMap("unowned", "k", "v")) })
	t.scope.Policies = policy.Set{TakeOver: []policy.Selector{configMaps}, Shared: []policy.Selector{configMaps}}
	t.expectRefusal("another controller's object", func() error {
		return t.dispatch(t.configMap("controlled", "k", "v"))
	})
	t.expectRefusal("an object that its owner does not share", func() error {
		return t.dispatch(t.configMap("tracked", "k", "v"))
	})
	t.must(t.dispatch(t.configMap("unowned", "k", "v")))
	t.expectValue("after a take-over", t.configMap("unowned"), "k", "v")
}

func (t *trackTrial) replacedObject() {
	t.scope.Policies.Shared = []policy.Selector{configMaps}
	other := t.as(t.newOwner(t.namespace, "other"))
	before, during, joined := t.configMap("replaced-before"), t.configMap("replaced-during"), t.configMap("joined-during")
	t.rollOut(before.DeepCopy(), during.DeepCopy(), joined.DeepCopy())
	t.recreate(before)
	t.deleteOwner()
	t.during(t.finishCollecting,
		t.meanwhile(faults.Delete, during, func() { t.recreate(during) }),
		t.meanwhile(faults.Delete, joined, func() { other.rollOut(joined.DeepCopy()) }))
	t.expectStanding("though it is not the owner's alone", before, during, joined)
}

func (t *trackTrial) collidingOwners() {
	// "a-b" in "c" and "a" in "b-c", and the same with the namespace first.
	namespace := func(name string) string {
		t.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		t.Cleanup(func() { t.clear(name) })
		return name
	}
	owners := []*trackTrial{
		t.as(t.newOwner(t.namespace, "a-conformance")), t.as(t.newOwner(namespace("conformance-"+t.namespace), "a")),
		t.as(t.newOwner(t.namespace, "b-c")), t.as(t.newOwner(namespace(t.namespace+"-b"), "c")),
	}
	for i, owner := range owners {
		owner.rollOut(t.configMap(fmt.Sprint("child-", i)))
	}
	for i, owner := range owners {
		t.expectStanding("after another owner's deletion", t.configMap(fmt.Sprint("child-", i)))
		owner.deleteOwner()
		owner.finishCollecting()
	}

	cm := t.configMap("inherited")
	cm.Namespace = t.newNamespace() // out of the garbage collector's reach
	t.rollOut(cm.DeepCopy())
	t.remove(t.owner)
	t.owner = t.newOwner(t.namespace, t.owner.Name)
	t.expect(!t.contains(cm), "a recreated owner has its namesake's entries")
	t.deleteOwner()
	t.finishCollecting()
	t.expectStanding("after the deletion of its owner's namesake", cm)
}

func (t *trackTrial) changedEntry() {
	cm := t.configMap("child")
	send := func(value string, o tracker.DispatchOptions) {
		t.must(t.send(manifests(t.configMap("child", "k", value)), o))
		t.patch(cm, `{"data":{"k":"drift"}}`)
		t.must(t.repair())
		t.expectValue("after a repair", cm, "k", value)
	}
	send("short-lived", tracker.DispatchOptions{Creator: "one"})
	send("lifelong", tracker.DispatchOptions{Creator: "two", Retention: policy.UntilOwnerDeleted})
	t.crashAt(cm, false, func() error { return t.set().Delete(t.ctx, manifests(cm)) })
	send("short-lived again", tracker.DispatchOptions{Creator: "three"})

	crd, old := t.gadgets("v1", "v2")
	t.install(crd, old)
	t.rollOut(old.DeepCopy())
	uid, current := live(t.trial, old).GetUID(), old.DeepCopy()
	current.SetAPIVersion(old.GroupVersionKind().Group + "/v2")
	t.nextGeneration()
	t.rollOut(current)
	t.finishCollecting()
	t.expect(live(t.trial, old).GetUID() == uid, "a change of API version replaced the object")
	t.expectGone("though it is no longer lifelong", cm)
}

func (t *trackTrial) racingSharers() {
	t.scope.Policies.Shared = []policy.Selector{configMaps}
	second, third := t.as(t.newOwner(t.namespace, "second")), t.as(t.newOwner(t.namespace, "third"))
	cm := t.configMap("shared")
	t.rollOut(t.configMap("shared", "by", "first"))
	t.during(func() {
		if third.dispatch(t.configMap("shared", "by", "third")) != nil { // a conflict may be returned
			third.rollOut(t.configMap("shared", "by", "third"))
		}
	}, t.meanwhile(faults.Write, cm, func() { second.rollOut(t.configMap("shared", "by", "second")) }))
	t.expectValue("with three sharers", cm, "by", "first")
	t.deleteOwner()
	t.finishCollecting()
	t.must(third.repair())
	t.must(second.repair())
	t.expectValue("after the first sharer left", cm, "by", "second")
	second.deleteOwner()
	second.finishCollecting()
	t.expectStanding("while it has a sharer", cm)
	third.deleteOwner()
	third.finishCollecting()
	t.expectGone("after its last sharer", cm)
}

func (t *trackTrial) leakedPayload() {
	secret := t.secret(map[string]string{"token": password})
	secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"token":"` + password + `"}`}
	t.during(func() { t.expectNoPassword("an error", fmt.Sprint(t.dispatch(secret.DeepCopy()))) },
		faults.On(faults.Write, secret).Error(echo()))
	t.rollOut(secret.DeepCopy())
	stored := live(t.trial, secret)
	t.expect(string(stored.Data["token"]) == password, "the Secret lacks its payload")
	t.expectNoPassword("an annotation, a label", fmt.Sprint(stored.Annotations, stored.Labels))
	for _, record := range t.list(corev1.SchemeGroupVersion.WithKind("ConfigMap"), t.options.Namespace) {
		t.expectNoPassword("a ConfigMap", fmt.Sprint(record.Object))
	}
}

func (t *trackTrial) droppedKey() {
	for _, o := range []tracker.DispatchOptions{{}, {MetadataOnly: true}} {
		cm, secret := t.configMap("child", "kept", "v"), t.secret(map[string]string{"kept": "v"})
		t.must(t.send(manifests(t.configMap("child", "kept", "v", "dropped", "v"),
			t.secret(map[string]string{"kept": "v", "dropped": "v"})), o))
		t.patch(cm, `{"data":{"theirs":"v"}}`)
		t.nextGeneration()
		t.must(t.send(manifests(cm.DeepCopy(), secret.DeepCopy()), o))
		t.expectValue("though the manifest lost it", cm, "dropped", "")
		t.expectValue("though another set it", cm, "theirs", "v")
		t.expect(live(t.trial, secret).Data["dropped"] == nil, "the Secret kept a key that its manifest lost")
	}
}

func (t *trackTrial) slowRecreation() {
	t.scope.Policies.Update = []policy.Update{{Selector: configMaps, RecreateOn: []string{"data.k"}}}
	frozen := func(value string) *corev1.ConfigMap {
		cm := t.configMap("child", "k", value)
		cm.Immutable = new(true)
		return cm
	}
	t.rollOut(frozen("old"))
	t.patch(frozen("old"), hold)
	for range 2 {
		t.expect(t.dispatch(frozen("new")) != nil, "it reported success while the old object was there")
	}
	t.expectGone("though it must be recreated", frozen("old"))
	t.expect(len(live(t.trial, frozen("old")).Finalizers) == 1, "it removed another's finalizer")
	t.patch(frozen("old"), letGo)
	t.must(t.dispatch(frozen("new")))
	t.expectValue("after recreation", frozen("new"), "k", "new")
}

func (t *trackTrial) unorderedBatch() {
	t.options.Parallelism = 1
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Namespace: "to-be-cleared", Name: t.namespace + "-new"}}
	t.Cleanup(func() { t.clear(namespace.Name) })
	crd, gadget := t.gadgets("v1")
	cm := t.configMap("child")
	cm.Namespace = namespace.Name
	t.rollOut(gadget.DeepCopy(), cm.DeepCopy(), crd.DeepCopy(), namespace)
	t.expectStanding("after a dispatch", gadget, cm)
}

func (t *trackTrial) reusedTracker() {
	set, cm := t.set(), t.configMap("child", "k", "v")
	given := []client.Object{cm, t.untyped(t.configMap("untyped", "k", "v"))}
	before := []client.Object{cm.DeepCopy(), given[1].(*unstructured.Unstructured).DeepCopy()}
	for range 2 {
		_, err := set.Dispatch(t.ctx, manifests(given...), tracker.DispatchOptions{})
		t.must(err)
		t.expect(reflect.DeepEqual(given, before), "it modified a manifest")
		t.expectStanding("after a dispatch", cm)
		t.remove(cm)
	}
	t.must(t.dispatch(t.configMap("later")))
	t.remove(t.configMap("later"))
	_, err := set.Repair(t.ctx)
	t.must(err)
	t.expectStanding("after a repair by an older tracker", cm, t.configMap("later"))
}

func (t *trackTrial) absentPath() {
	paths := []string{"data.absent", "spec.ports[3].name", "data.k.deeper"}
	t.scope.Policies = policy.Set{
		ApplyOnce: []policy.ApplyOnce{{Selector: configMaps, Paths: paths}},
		Update:    []policy.Update{{Selector: configMaps, RecreateOn: paths}},
	}
	cm := t.configMap("child")
	t.rollOut(t.configMap("child", "k", "1"))
	uid := live(t.trial, cm).UID
	t.rollOut(t.configMap("child", "k", "2"))
	t.expectValue("after a dispatch", cm, "k", "2")
	t.patch(cm, `{"data":{"k":"drift"}}`)
	t.must(t.repair())
	t.expectValue("after a repair", cm, "k", "2")
	t.expect(live(t.trial, cm).UID == uid, "an absent path forced recreation")
}

func (t *trackTrial) corruptRecord() {
	cm := t.configMap("child")
	t.rollOut(cm.DeepCopy())
	var secrets corev1.SecretList
	var configMaps corev1.ConfigMapList
	t.must(t.admin.List(t.ctx, &secrets, client.InNamespace(t.options.Namespace)))
	t.must(t.admin.List(t.ctx, &configMaps, client.InNamespace(t.options.Namespace)))
	for _, record := range secrets.Items {
		for key, value := range record.Data {
			// Damage that leaves the record well-formed, where that is possible.
			record.Data[key] = bytes.ReplaceAll(value, []byte(`"child"`), []byte(`"chile"`))
			if len(value) > 256 && bytes.Equal(record.Data[key], value) {
				record.Data[key] = value[:len(value)/2]
			}
		}
		t.must(t.admin.Update(t.ctx, &record))
	}
	for _, record := range configMaps.Items {
		for key, value := range record.Data {
			record.Data[key] = value[:len(value)/2]
		}
		t.must(t.admin.Update(t.ctx, &record))
	}
	t.expectRefusal("a corrupt record to dispatch into", func() error { return t.dispatch(t.configMap("new")) })
	t.expectRefusal("a corrupt record to repair", t.repair)
	t.deleteOwner()
	t.expectRefusal("a corrupt record to collect", func() error {
		_, err := t.collect(tracker.CollectOptions{})
		return err
	})
}

func (t *trackTrial) badInput() {
	good := t.configMap("good")
	for _, bad := range []client.Object{t.configMap(""), (*corev1.ConfigMap)(nil), nil} {
		t.expectRefusal("a nil or nameless manifest", func() error { return t.dispatch(good.DeepCopy(), bad) })
	}
	for _, list := range [][]string{{""}, {"Secret, Pod"}, {"apps/v1"}} {
		t.options.Admission.Deny = list
		t.expectRefusal(fmt.Sprintf("the deny list %q", list), func() error {
			sets, err := t.adapter(t.client, t.options)
			if err == nil {
				_, err = sets(t.owner, t.scope).Dispatch(t.ctx, manifests(good.DeepCopy()), tracker.DispatchOptions{})
			}
			return err
		})
	}
}
