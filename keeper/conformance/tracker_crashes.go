package conformance

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// The tracker's pitfalls of crashes, stale views and failing requests.

// crashAt runs f as a process that dies at its first real write to obj, or, if
// stored, just after creating it. No later call gets through.
func (t *trackTrial) crashAt(obj client.Object, stored bool, f func() error) {
	fatal := faults.On(faults.Write, obj).Nth(1)
	last := fatal.Timeout()
	if stored {
		fatal = faults.On(faults.Create|faults.Apply, obj).Nth(1)
		last = fatal.Timeout().Stored()
	}
	dead := faults.On(faults.Any, nil).Unavailable().Optional()
	die := fatal.After(func(context.Context, faults.Request) { t.faults.Add(dead) })
	t.during(func() { t.expect(f() != nil, "it reported success although a write failed") }, last, die)
	t.faults.Heal()
}

func (t *trackTrial) crashBeforeApply() {
	plain, bare, once := t.configMap("plain"), t.configMap("metadata-only"), t.configMap("apply-once")
	t.scope.Policies.ApplyOnce = []policy.ApplyOnce{
		{Selector: policy.Selector{Names: []string{once.Name}}, Paths: []string{"*"}},
	}
	for _, cm := range []*corev1.ConfigMap{plain, bare, once} {
		dispatch := func() error { return t.send(manifests(cm), tracker.DispatchOptions{MetadataOnly: cm == bare}) }
		t.crashAt(cm, false, dispatch)
		t.must(t.repair())
		t.expect(t.contains(cm), "the entry of %q was lost", cm.Name)
		t.must(dispatch())
		t.expectStanding("after a second dispatch", cm)
	}
	never := t.configMap("never")
	t.crashAt(never, false, func() error { return t.dispatch(never) })
	t.deleteOwner()
	t.finishCollecting()
}

func (t *trackTrial) lostReply() {
	cm := t.configMap("child")
	t.crashAt(cm, true, func() error { return t.dispatch(cm) })
	t.deleteOwner()
	t.finishCollecting()
	t.expectGone("after its owner", cm)
}

func (t *trackTrial) crashMidway() {
	first, second := t.configMap("first"), t.configMap("second")
	t.rollOut(first, second)
	t.nextGeneration()
	t.must(t.dispatch(first))
	_, err := t.collect(tracker.CollectOptions{})
	t.must(err)
	t.expectStanding("before the rollout was confirmed", second)

	third := t.configMap("third")
	t.crashAt(third, false, func() error {
		return t.send(manifests(first, third), tracker.DispatchOptions{Complete: true})
	})
	_, err = t.collect(tracker.CollectOptions{})
	t.must(err)
	t.expectStanding("after a failed rollout", second)
}

func (t *trackTrial) crashAfterTombstone() {
	retried, repaired := t.configMap("retried"), t.configMap("repaired")
	t.rollOut(retried, repaired)
	t.crashAt(retried, false, func() error { return t.set().Delete(t.ctx, manifests(retried)) })
	t.crashAt(repaired, false, func() error { return t.set().Delete(t.ctx, manifests(repaired)) })
	t.must(t.set().Delete(t.ctx, manifests(retried)))
	t.expectGone("after a second deletion", retried)
	t.must(t.repair())
	t.must(t.repair())
	t.expectGone("after a repair", retried, repaired)
	t.expect(!t.contains(repaired), "a deleted object is still listed")
}

func (t *trackTrial) crashAfterRevision() {
	revise := func(state string) error {
		_, err := t.set().Revise(t.ctx, "web", []byte(state))
		return err
	}
	stored := func() int {
		kind := appsv1.SchemeGroupVersion.WithKind("ControllerRevision")
		return len(t.list(kind, t.options.Namespace)) + len(t.list(kind, t.namespace))
	}
	t.crashAt(&appsv1.ControllerRevision{}, true, func() error { return revise(`{"image":"a"}`) })
	t.must(revise(`{"image":"a"}`))
	t.expect(stored() == 1, "one state has %d revisions", stored())
	t.crashAt(&appsv1.ControllerRevision{}, true, func() error { return revise(`{"image":"b"}`) })
	t.deleteOwner()
	t.finishCollecting()
	t.expect(stored() == 0, "%d revisions outlive their owner", stored())
}

// expectOvertaken wants the calls of old to change nothing of a later version.
func (t *trackTrial) expectOvertaken(what string, old *trackTrial) {
	t.expectRefusal(what, func() error { return old.dispatch(t.configMap("child", "version", "1")) })
	t.expectNoWrite("collecting for "+what, func() { old.expectUnfinished("for "+what, tracker.CollectOptions{}) })
	t.expectRefusal(what+" to repair", old.repair)
	t.expectStanding("after calls for "+what, t.configMap("new"))
}

func (t *trackTrial) staleOwner() {
	t.rollOut(t.configMap("child", "version", "1"))
	old := t.as(t.owner)
	t.nextGeneration()
	t.rollOut(t.configMap("child", "version", "2"), t.configMap("new"))
	t.expectOvertaken("a stale owner", old)
	t.finishCollecting()
	t.expectOvertaken("a stale owner whose record has gone", old)

	old = t.as(t.owner)
	t.deleteOwner()
	t.finishCollecting()
	t.expectRefusal("an owner that has since been collected", func() error { return old.dispatch(t.configMap("late")) })
}

func (t *trackTrial) reusedVersion() {
	t.scope.Version = "blue"
	t.rollOut(t.configMap("child", "version", "1"))
	old := t.as(t.owner)
	t.scope.Version = "green"
	t.rollOut(t.configMap("child", "version", "2"), t.configMap("new"))
	t.expectOvertaken("a reused version name", old)
}

func (t *trackTrial) cacheMiss() {
	cm := t.configMap("child")
	t.rollOut(cm)
	t.deleteOwner()
	t.options.Reader = t.admin
	t.during(t.finishCollecting, faults.On(faults.Get, cm).NotFound().Optional())
	t.expectGone("after its owner", cm)
}

func (t *trackTrial) unreachableCluster() {
	// The other cluster is this one under another name.
	connect := func(context.Context, string, rest.ImpersonationConfig) (client.Client, error) { return t.client, nil }
	cm := t.configMap("child")
	t.options.Connector = connect
	t.must(t.send([]tracker.Manifest{{Object: cm, Cluster: "edge"}}, tracker.DispatchOptions{}))
	t.deleteOwner()
	t.options.Connector = func(context.Context, string, rest.ImpersonationConfig) (client.Client, error) {
		// What a lookup of the cluster's kubeconfig would return.
		return nil, errors.Join(errors.New("unknown cluster"),
			t.admin.Get(t.ctx, client.ObjectKey{Namespace: t.namespace, Name: "edge"}, &corev1.Secret{}))
	}
	t.expectUnfinished("with the cluster unknown", tracker.CollectOptions{})
	t.options.Connector = connect
	t.during(func() { t.expectUnfinished("with the cluster unreachable", tracker.CollectOptions{}) },
		faults.On(faults.Any, cm).ConnectionReset())
	t.finishCollecting()
	t.expectGone("once its cluster is back", cm)
}

// layered deploys app, whose component depends on that of db, then drops both.
func (t *trackTrial) layered(app, db *corev1.ConfigMap, appComponent, dbComponent tracker.Component) {
	t.must(t.send([]tracker.Manifest{{Object: db, Component: dbComponent}, {Object: app, Component: appComponent}},
		tracker.DispatchOptions{}))
	t.nextGeneration()
	t.rollOut()
}

func (t *trackTrial) hiddenDependent() {
	ordered := tracker.CollectOptions{DependentsFirst: true}
	app, db := t.configMap("web"), t.configMap("db")
	for _, component := range []tracker.Component{
		{Name: "web", DependsOn: []string{"db"}}, {Name: "web", Inputs: []string{"address"}},
	} {
		t.layered(app, db, component, tracker.Component{Name: "db", Outputs: []string{"address"}})
		t.during(func() { t.expectUnfinished("with a dependent unreadable", ordered) },
			faults.On(faults.Any, app).Forbidden())
		t.expectStanding("while its dependent was unreadable", db)
		t.patch(app, hold)
		t.expectUnfinished("with a dependent terminating", ordered)
		t.expectStanding("while its dependent was terminating", db)
		t.patch(app, letGo)
		done, err := t.collect(ordered)
		t.must(err)
		t.expect(done, "collection does not finish")
		t.expectGone("after its dependent", db)
	}
}

func (t *trackTrial) dependencyCycle() {
	t.expectRefusal("a cycle", func() error {
		return t.send([]tracker.Manifest{
			{
				Object:    t.configMap("a"),
				Component: tracker.Component{Name: "a", DependsOn: []string{"b"}, Outputs: []string{"x"}},
			},
			{Object: t.configMap("b"), Component: tracker.Component{Name: "b", Inputs: []string{"x"}}},
		}, tracker.DispatchOptions{})
	})
}

func (t *trackTrial) failedDeletion() {
	t.options.Parallelism = 1
	first, stuck, last := t.configMap("a"), t.configMap("b"), t.configMap("c")
	t.rollOut(first, stuck, last)
	t.deleteOwner()
	t.during(func() { t.expectUnfinished("although a deletion failed", tracker.CollectOptions{}) },
		faults.On(faults.Delete, stuck).Forbidden())
	t.expectGone("although only another's deletion failed", first, last)
	t.finishCollecting()
	t.expectGone("after a second collection", stuck)
}
