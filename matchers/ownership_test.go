package matchers_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/matchers"
)

func TestReferencesInEveryForm(t *testing.T) {
	owner, second := named(&sample.Widget{}, "w", "1"), configMap("second", "2")
	for _, child := range forms(configMap("c", "3", owner, second)) {
		for _, owner := range forms(owner) {
			check(t,
				row{
					matchers.BeOwnedBy(owner), child,
					"pass: Expected ConfigMap default/c not to be owned by Widget default/w (uid 1) but its owner references are Widget w (uid 1), controller, blocks deletion ConfigMap second (uid 2)",
				},
				row{matchers.BeControlledBy(owner), child, "pass:"},
				row{matchers.BlockOwnerDeletion(owner), child, "pass:"},
				row{matchers.BeOrphaned(), owner, "pass: not to have no owners but it has no owner references"},
			)
		}
		check(t,
			row{matchers.BeOwnedBy(second), child, "pass:"},
			row{matchers.BeControlledBy(second), child, "fail: to be controlled by ConfigMap default/second"},
			row{matchers.BlockOwnerDeletion(second), child, "fail: to block the deletion of"},
			row{matchers.BeOrphaned(), child, "fail:"},
		)
	}
}

func TestOwnersAreToldApart(t *testing.T) {
	owner, bare := configMap("o", "1"), configMap("o", "")
	child, bareChild, abroad := configMap("c", "2", owner), configMap("c", "", bare), configMap("c", "2", owner)
	abroad.Namespace = "other"
	check(t,
		row{matchers.BeOwnedBy(owner), *child, "pass:"},
		row{matchers.BeOwnedBy(configMap("o", "9")), child, "fail: a namesake with another UID"},
		row{matchers.BeOwnedBy(owner), abroad, "fail: cannot reach that namespace"},
		row{matchers.BeOwnedBy(bare), child, "error: read it from the cluster first"},
		row{matchers.BeOwnedBy(bare), bareChild, "pass:"},
		row{matchers.BeOwnedBy(owner), bareChild, "fail:"},
		row{matchers.BeOwnedBy(configMap("other", "")), bareChild, "fail:"},
		row{matchers.BeOwnedBy(named(&corev1.Secret{}, "o", "")), bareChild, "fail:"},
		row{matchers.BeOwnedBy(&corev1.ConfigMap{}), bareChild, "error: no UID"},
		row{matchers.BeOwnedBy(nil), child, "error: the owner: got nil"},
	)
}

// TestGraphs runs with UIDs, and without as on the stock fake client.
func TestGraphs(t *testing.T) {
	for _, uid := range []func(string) apitypes.UID{
		func(s string) apitypes.UID { return apitypes.UID(s) },
		func(string) apitypes.UID { return "" },
	} {
		w, other := named(&sample.Widget{}, "w", uid("w")), configMap("other", uid("other"))
		w.Finalizers = []string{"example.com/cleanup"}
		web := named(&appsv1.Deployment{}, "web", uid("web"), w)
		a, b := named(&corev1.Pod{}, "web-a", uid("a"), web), named(&corev1.Pod{}, "web-b", uid("b"), web)
		shared, stray := configMap("shared", uid("shared"), w,
			other), configMap("stray", uid("stray"), configMap("lost", uid("lost")))
		job := named(&batchv1.Job{}, "job", uid("job"))
		worker := named(&corev1.Pod{}, "worker", uid("worker"), job)
		ring1 := configMap("ring1", uid("ring1"), configMap("ring2", uid("ring2")))
		ring2 := configMap("ring2", uid("ring2"), ring1)
		c := fakeWith(w, other, web, a, b, shared, stray, job, worker, ring1, ring2)
		twoHeads := configMap("new", "", w, other)
		twoHeads.OwnerReferences[1].Controller = new(true)
		pods := matchers.Child(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "web-"}})
		const orphan, foreground = metav1.DeletePropagationOrphan, metav1.DeletePropagationForeground

		check(t,
			row{
				matchers.BeDescendantOf(w).In(c), a,
				"pass: its owners, and theirs, are Deployment default/web Widget default/w",
			},
			row{matchers.BeDescendantOf(other).In(c), a, "fail: to descend from ConfigMap default/other"},
			row{matchers.BeDescendantOf(a).In(c), a, "fail:"},
			row{matchers.BeDescendantOf(w).In(c), ring1, "fail:"},
			row{matchers.BeDescendantOf(w), a, "error: add .In(client)"},

			row{matchers.HaveValidOwners().In(c), shared, "pass:"},
			row{matchers.HaveValidOwners().In(c), stray, "fail: points to an object that does not exist"},
			row{matchers.HaveValidOwners().In(c), twoHeads, "fail: is a second controller"},

			row{matchers.OwnTree(matchers.Child(shared), matchers.Child(web, pods, matchers.Child(a))).In(c), w, "pass:"},
			row{matchers.OwnTree(matchers.Child(shared), matchers.Child(web).WithAnyChildren()).In(c), w, "pass:"},
			row{matchers.OwnTree(matchers.Child(shared), matchers.Child(web, pods.Times(3))).In(c), w,
				"fail: to own exactly ConfigMap default/shared Deployment default/web Pod web-* (3 times) but its tree is Widget default/w ├─ ConfigMap default/shared └─ Deployment default/web ├─ Pod default/web-a └─ Pod default/web-b"},
			row{matchers.OwnTree().In(c), web, "fail: to own nothing"},
			row{matchers.OwnTree().In(c), a, "pass:"},
			row{matchers.OwnTree().In(c), twoHeads, "error: is not in the cluster"},
			row{matchers.OwnTree(matchers.Child(nil)).In(c), a, "error: the object is nil"},

			row{
				matchers.BeCollectedWith(w).In(c), a,
				"pass: it would go Widget default/w (goes) ├─ ConfigMap default/shared (stays) └─ Deployment default/web (goes)",
			},
			row{matchers.BeCollectedWith(w).In(c).Under(foreground), a, "pass:"},
			row{
				matchers.BeCollectedWith(w).In(c).Under(orphan), a,
				"fail: under Orphan propagation but it would stay, since this delete orphans dependents",
			},
			row{matchers.BeCollectedWith(w).In(c), other, "fail: not in that owner's tree"},
			row{matchers.SurviveDeletionOf(w).In(c), shared, "pass:"},
			row{matchers.SurviveDeletionOf(w).In(c), web, "fail: to survive the deletion of"},
			row{matchers.SurviveDeletionOf(job).In(c), worker, "pass:"},
			row{matchers.BeCollectedWith(job).In(c).Under(metav1.DeletePropagationBackground), worker, "pass:"},
			row{matchers.BeCollectedWith(ring1).In(c), ring2, "pass:"},
			row{
				matchers.BeCollectedWith(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default"}}),
				other, "pass:",
			},
			row{matchers.BeCollectedWith(w), web, "pass:"},
			row{matchers.SurviveDeletionOf(w), other, "pass:"},
			row{matchers.SurviveDeletionOf(w), a, "error: add .In(client)"},
			row{matchers.BeCollectedWith(w).Under("background"), web, "error: unknown propagation policy"},
		)
	}
}

func TestLeaveNothingBehind(t *testing.T) {
	for _, uid := range []apitypes.UID{"1", ""} {
		owner := configMap("owner", uid)
		child := configMap("child", uid+uid, owner)
		grandchild, labelled := configMap("grandchild", uid+uid+uid, child), configMap("labelled", "")
		labelled.Namespace, labelled.Labels = "other", map[string]string{"app": "mine"}
		check(t,
			row{matchers.LeaveNothingBehind().In(fakeWith(labelled)), owner, "pass: nothing remains"},
			row{
				matchers.LeaveNothingBehind().In(fakeWith(owner)), owner,
				"fail: ConfigMap default/owner (itself; not deleted)",
			},
			row{
				matchers.LeaveNothingBehind().In(fakeWith(child)), owner,
				"fail: ConfigMap default/child (refers to it; not deleted)",
			},
			row{
				matchers.LeaveNothingBehind().In(fakeWith(grandchild)), owner, "fail: has lost its owner ConfigMap child",
			},
			row{
				matchers.LeaveNothingBehind(labelled.Labels).In(fakeWith(labelled)),
				owner, "fail: other/labelled (has the labels",
			},
			row{matchers.LeaveNothingBehind(nil).In(fakeWith()), owner, "error: empty"},
		)
	}
}

func TestOnlyNotFoundMeansGone(t *testing.T) {
	here, dying := configMap("here", "1"), configMap("dying", "2")
	dying.DeletionTimestamp, dying.Finalizers = new(metav1.Now()), []string{"example.com/f"}
	c := fakeWith(here, dying)
	broken := faults.New(t, faults.On(faults.Read, nil).Forbidden()).Client(c)
	get := func(c client.Client, name string) error {
		return c.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: name}, &corev1.ConfigMap{})
	}
	check(t,
		row{matchers.BeGone().In(c), configMap("never", ""), "pass: not to be gone but it does not exist"},
		row{matchers.BeGone().In(c), configMap("here", "earlier"), "pass:"},
		row{matchers.BeGone().In(c), configMap("here", ""), "fail: it is there, and has not been deleted"},
		row{matchers.BeGone().In(c), dying, "fail: it is terminating, held by example.com/f"},
		row{matchers.BeGone().In(c), &corev1.ConfigMap{}, "error: no name"},
		row{matchers.BeGone().In(broken), here, "error: forbidden"},
		row{matchers.BeGone(), here, "error: add .In(client)"},
		row{matchers.BeGone(), get(c, "never"), "pass:"},
		row{matchers.BeGone(), get(c, "here"), "fail:"},
		row{matchers.BeGone(), get(broken, "never"), "error: only NotFound means gone"},
		row{matchers.LeaveNothingBehind().In(broken), configMap("never", ""), "error: forbidden"},
		row{matchers.BeTerminating(), dying, "pass:"},
		row{matchers.BeTerminating(), here, "fail:"},
		row{matchers.HaveFinalizer("example.com/f"), dying, "pass: its finalizers are example.com/f"},
		row{matchers.HaveFinalizer("example.com/f"), here, "fail: it has no finalizers"},
	)
}
