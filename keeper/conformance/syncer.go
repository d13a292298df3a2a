package conformance

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
)

// SyncerAdapter builds the implementation's counterpart of a syncer, and returns
// the function that runs it. That may be called more than once, and returns the
// diff that the implementation would show.
type SyncerAdapter func(syncer.Syncer[client.Object]) func(context.Context) (diff string, err error)

// Syncer checks a syncer, apart from the pitfalls named in skip. It returns the
// failures joined.
func Syncer(ctx context.Context, c client.Client, adapter SyncerAdapter, skip ...string) error {
	return run(ctx, c, syncerPitfalls, skip, func(t *trial) syncTrial { return syncTrial{t, adapter} })
}

var syncerPitfalls = []pitfall[syncTrial]{
	{"basics", "it creates, updates and removes an object under its owner", syncTrial.basics},
	{"needless-write", "nothing differs: no write and no event", syncTrial.needlessWrite},
	{"wrong-target", "a rename, another controller or an owner in another namespace: error", syncTrial.wrongTarget},
	{"terminating-owner", "the owner terminates: update, but neither create nor adopt", syncTrial.terminatingOwner},
	{"failed-read", "the read fails: return that error, writing nothing", syncTrial.failedRead},
	{"vanished-object", "the object vanishes after an if-present read: skip, never create", syncTrial.vanishedObject},
	{"unknown-mode", "an unknown mode: error", syncTrial.unknownMode},
	{"nil-owner", "a nil owner pointer: no owner", syncTrial.nilOwner},
	{"concurrent-edit", "someone edits between read and write: conflict, not overwrite", syncTrial.concurrentEdit},
	{"leaked-payload", "a Secret or ConfigMap changes: show keys, never values", syncTrial.leakedPayload},
	{"reused-syncer", "a syncer is reused: earlier state never enters the diff", syncTrial.reusedSyncer},
	{"wrong-removal", "removal meets a foreign or recreated object: leave it", syncTrial.wrongRemoval},
	{"event-text", "reasons use the Kind, and messages stay literal", syncTrial.eventText},
}

type syncTrial struct {
	*trial
	adapter SyncerAdapter
}

type spec = syncer.Syncer[client.Object]

// Eventf makes a trial an event recorder.
func (t syncTrial) Eventf(_, _ runtime.Object, kind, reason, _, note string, args ...any) {
	t.output(fmt.Sprintf("event %s %s: ", kind, reason) + fmt.Sprintf(note, args...))
}

func (t syncTrial) build(s spec) func(context.Context) (string, error) {
	s.Client, s.Recorder, s.Object = t.client, t, object.Copy(s.Object)
	return t.adapter(s)
}

func (t syncTrial) sync(s spec) error {
	_, err := t.build(s)(t.ctx)
	return err
}

func set(key, value string) func(client.Object) error {
	return func(obj client.Object) error {
		cm := obj.(*corev1.ConfigMap)
		if cm.Data == nil {
			cm.Data = map[string]string{}
		}
		cm.Data[key] = value
		return nil
	}
}

var creatingModes = []syncer.Mode{syncer.CreateOrUpdate, syncer.CreateOrPatch}

func (t syncTrial) basics() {
	owner, child := t.storedConfigMap("owner"), t.configMap("child")
	for _, mode := range creatingModes {
		for _, value := range []string{"first", "second"} {
			t.must(t.sync(spec{Object: child, Mode: mode, Owner: owner, Mutate: set("k", value)}))
			t.expectValue("after a sync", child, "k", value)
		}
		t.expect(metav1.IsControlledBy(live(t.trial, child), owner), "the owner is not the controller")
		t.must(t.sync(spec{Object: child, Mode: syncer.Remove, Owner: owner}))
		t.expectGone("after a removal", child)
	}
}

func (t syncTrial) needlessWrite() {
	owner := t.storedConfigMap("owner")
	secret := spec{Object: &corev1.Secret{ObjectMeta: t.named("secret")}, Mutate: func(obj client.Object) error {
		obj.(*corev1.Secret).StringData = map[string]string{"k": "v"}
		return nil
	}}
	for _, s := range []spec{{Object: t.configMap("child"), Mutate: set("k", "v")}, secret} {
		for _, mode := range creatingModes {
			s.Mode, s.Owner = mode, owner
			t.must(t.sync(s))
			t.outputs = nil
			t.expectNoWrite("with nothing to change", func() { t.must(t.sync(s)) })
			t.expect(!strings.Contains(strings.Join(t.outputs, "\n"), "event "), "a no-op recorded an event")
		}
	}
}

func (t syncTrial) wrongTarget() {
	owner, child := t.storedConfigMap("owner"), t.storedConfigMap("child")
	theirs := controlled(t.configMap("theirs"), owner)
	t.create(theirs)
	namesake, elsewhere := owner.DeepCopy(), owner.DeepCopy()
	namesake.UID, elsewhere.Namespace = "recreated", "elsewhere"
	rename := func(obj client.Object) error { obj.SetName("other"); return nil }
	t.expectRefusal("a rename", func() error { return t.sync(spec{Object: t.configMap("new"), Mutate: rename}) })
	t.expectRefusal("an object of the owner's namesake", func() error {
		return t.sync(spec{Object: t.configMap("theirs"), Owner: namesake, Mutate: set("k", "v")})
	})
	t.expectRefusal("an owner in another namespace", func() error {
		return t.sync(spec{Object: child, Owner: elsewhere, Mutate: set("k", "v")})
	})
}

func (t syncTrial) terminatingOwner() {
	owner, child := t.storedConfigMap("owner"), t.storedConfigMap("child")
	t.terminate(owner)
	for _, name := range []string{"child", "new"} {
		t.must(t.sync(spec{Object: t.configMap(name), Owner: live(t.trial, owner), Mutate: set("k", "v")}))
	}
	t.expectValue("under a terminating owner", child, "k", "v")
	t.expect(len(live(t.trial, child).OwnerReferences) == 0, "a terminating owner adopted an object")
	t.expectGone("under a terminating owner", t.configMap("new"))
}

func (t syncTrial) failedRead() {
	child := t.storedConfigMap("child")
	for mode := syncer.CreateOrUpdate; mode <= syncer.Remove; mode++ {
		for _, rule := range []faults.Rule{
			faults.On(faults.Get, child).Forbidden(), faults.On(faults.Get, child).Timeout(),
		} {
			t.during(func() {
				t.expectNoWrite("after a failed read", func() {
					err := t.sync(spec{Object: t.configMap("child"), Mode: mode, Mutate: set("k", "v")})
					t.expect(apierrors.IsForbidden(err) || apierrors.IsTimeout(err),
						"given %v, it returned %v", rule, err)
				})
			}, rule)
		}
	}
}

func (t syncTrial) vanishedObject() {
	for _, mode := range []syncer.Mode{syncer.UpdateIfPresent, syncer.PatchIfPresent} {
		// An update of a Service that does not exist creates it.
		service := &corev1.Service{
			ObjectMeta: t.named("child"),
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "example.com"},
		}
		for _, child := range []client.Object{t.configMap("child"), service} {
			t.create(object.Copy(child))
			t.during(func() {
				t.must(t.sync(spec{Object: child, Mode: mode, Mutate: func(obj client.Object) error {
					obj.SetLabels(map[string]string{"k": "v"})
					return nil
				}}))
			}, t.meanwhile(faults.Write, child, func() { t.remove(child) }))
			t.must(t.sync(spec{Object: child, Mode: mode, Mutate: func(client.Object) error { return nil }}))
			t.expectGone("after an if-present sync", child)
		}
	}
}

func (t syncTrial) unknownMode() {
	t.storedConfigMap("child")
	t.expectRefusal("mode 99", func() error {
		return t.sync(spec{Object: t.configMap("child"), Mode: 99, Mutate: set("k", "v")})
	})
}

func (t syncTrial) nilOwner() {
	child := t.configMap("child")
	t.must(t.sync(spec{Object: child, Owner: (*corev1.ConfigMap)(nil), Mutate: set("k", "v")}))
	t.expect(len(live(t.trial, child).OwnerReferences) == 0, "the object has an owner")
}

func (t syncTrial) concurrentEdit() {
	child := t.storedConfigMap("child")
	for mode := syncer.CreateOrUpdate; mode < syncer.Remove; mode++ {
		theirs := fmt.Sprint("theirs-", mode)
		t.during(func() {
			err := t.sync(spec{Object: t.configMap("child"), Mode: mode, Mutate: set("k", "ours")})
			t.expect(apierrors.IsConflict(err), "in mode %d it returned %v", mode, err)
		}, faults.On(faults.Write, child).Nth(1).CompetingPatch(fmt.Sprintf(`{"data":{"k":%q}}`, theirs)))
		t.expectValue("after a competing write", child, "k", theirs)
	}
}

func (t syncTrial) leakedPayload() {
	owner := t.storedConfigMap("owner")
	applied := metav1.ObjectMeta{
		Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: `{"token":"` + password + `"}`},
	}
	bytes, text := map[string][]byte{"token": []byte(password)}, map[string]string{"token": password}
	for i, typed := range []client.Object{
		&corev1.Secret{Data: bytes, ObjectMeta: applied}, &corev1.Secret{StringData: text},
		&corev1.ConfigMap{Data: text, ObjectMeta: applied}, &corev1.ConfigMap{BinaryData: bytes},
	} {
		for j, filled := range []client.Object{typed, t.untyped(typed)} {
			empty := object.Blank(filled)
			empty.SetNamespace(t.namespace)
			empty.SetName(fmt.Sprintf("child-%d-%d", i, j))
			t.create(object.Copy(empty))
			sync := t.build(spec{Object: empty, Owner: owner, Mutate: func(obj client.Object) error {
				stored := object.Copy(obj)
				object.Assign(obj, object.Copy(filled))
				obj.SetNamespace(stored.GetNamespace())
				obj.SetName(stored.GetName())
				obj.SetResourceVersion(stored.GetResourceVersion())
				return nil
			}})
			t.during(func() {
				diff, err := sync(t.ctx)
				t.expectNoPassword("a diff or an error", fmt.Sprint(diff, err))
			}, faults.On(faults.Write, empty).Error(echo()))
			diff, err := sync(t.ctx)
			t.must(err)
			t.expect(strings.Contains(diff, "token"), "the diff of a %T does not name the changed key", filled)
			t.expectNoPassword("a diff", diff)
		}
	}
}

func (t syncTrial) reusedSyncer() {
	child := t.storedConfigMap("child", "earlier", "v")
	sync := t.build(spec{Object: t.configMap("child"), Mutate: set("wanted", "v")})
	_, err := sync(t.ctx)
	t.must(err)
	t.remove(child)
	diff, err := sync(t.ctx)
	t.must(err)
	t.expect(!strings.Contains(diff, "earlier"), "the diff shows an earlier state: %s", diff)
	t.expectValue("after the object was made again", child, "earlier", "")
}

func (t syncTrial) wrongRemoval() {
	owner, other := t.storedConfigMap("owner"), t.storedConfigMap("other")
	remove := func(name string) { t.must(t.sync(spec{Object: t.configMap(name), Mode: syncer.Remove, Owner: owner})) }
	theirs, ours := controlled(t.configMap("theirs"), other), controlled(t.configMap("ours"), owner)
	t.create(theirs)
	t.create(ours)
	remove("absent")
	remove("theirs")
	t.during(func() { remove("ours") }, t.meanwhile(faults.Delete, ours, func() { t.recreate(ours) }))
	t.expectStanding("though it is not the owner's", theirs, ours)
}

func (t syncTrial) eventText() {
	s := spec{
		Object: t.untyped(t.configMap("child")), Owner: t.storedConfigMap("owner"),
		Mutate: func(client.Object) error { return nil },
	}
	t.must(t.sync(s))
	s.Mutate = func(client.Object) error { return errors.New("100%s full") }
	t.expect(t.sync(s) != nil, "the callback's error was lost")
	var events string
	for _, line := range t.outputs {
		if strings.HasPrefix(line, "event ") {
			events += line + "\n"
		}
	}
	for _, want := range []string{"event Normal ConfigMap", "event Warning ConfigMap", "100%s full"} {
		t.expect(strings.Contains(events, want), "no %q among %q", want, events)
	}
}
