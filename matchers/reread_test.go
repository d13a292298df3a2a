package matchers_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/matchers"
)

func TestAnObjectThatWasNeverReadIsRefused(t *testing.T) {
	owner := configMap("owner", "1")
	for _, m := range []types.GomegaMatcher{
		matchers.BeOrphaned(), matchers.BeOwnedBy(owner),
		matchers.BeControlledBy(owner), matchers.BlockOwnerDeletion(owner),
		matchers.SurviveDeletionOf(owner), matchers.BeCollectedWith(owner),
		matchers.BeTerminating(), matchers.HaveFinalizer("a"),
		matchers.BeReady(), matchers.HaveCondition("Ready", "True"), matchers.ContainYAML("data: null"),
	} {
		check(t, row{m, configMap("stub", ""), "error: it was never read"})
	}
	c := fakeWith(owner)
	check(t,
		row{matchers.HaveValidOwners().In(c), configMap("stub", ""), "error: not in the cluster"},
		row{matchers.BeOrphaned().In(c), configMap("stub", ""), "error: not in the cluster"},
		row{matchers.BeControlledBy(owner), configMap("built", "", owner), "pass:"},
	)
}

func TestEveryMatcherRereadsUnderIn(t *testing.T) {
	owner, stale := configMap("owner", "1"), configMap("child", "2")
	stored := configMap("child", "2", owner, configMap("missing", "3"))
	stored.Finalizers, stored.DeletionTimestamp, stored.Data = []string{"a/b"},
		new(metav1.Now()), map[string]string{"k": "v"}
	c := fakeWith(owner, stored, widgetAt(1, 1, "True"))
	check(t,
		row{matchers.BeControlledBy(owner).In(c), stale, "pass:"},
		row{matchers.BeControlledBy(configMap("owner", "")).In(c), configMap("child", ""), "pass:"},
		row{matchers.BeDescendantOf(owner).In(c), stale, "pass:"},
		row{matchers.HaveValidOwners().In(c), stale, "fail:"},
		row{matchers.BeOrphaned().In(c), stale, "fail:"},
		row{matchers.HaveFinalizer("a/b").In(c), stale, "pass:"},
		row{matchers.BeTerminating().In(c), stale, "pass:"},
		row{matchers.BeReady().In(c), stale, "fail: Terminating"},
		row{matchers.ContainYAML("data: {k: v}").In(c), stale, "pass:"},
		row{matchers.HaveCondition("Ready", "True").In(c), widgetAt(1, 1, "False"), "pass:"},
		row{Not(matchers.BeGone().In(c)), stale, "pass:"},
	)
}

func TestMatchersKnowTheKeepersMarks(t *testing.T) {
	owner, other := configMap("owner", "1"), configMap("other", "2")
	marked := func(name string, retention marks.Retention, holders ...*corev1.ConfigMap) *corev1.ConfigMap {
		cm, held := configMap(name, apitypes.UID(name)), marks.Marks{Retention: retention}
		for _, h := range holders {
			held.Holders = append(held.Holders,
				marks.Holder{Kind: "ConfigMap", Namespace: h.Namespace, Name: h.Name, UID: h.UID})
		}
		cm.Namespace = "abroad"
		held.Write(cm)
		return cm
	}
	child, kept, shared := marked("child", "", owner), marked("kept",
		marks.Forever, owner), marked("shared", "", other, owner)
	grandchild := configMap("grandchild", "3", child)
	grandchild.Namespace = child.Namespace
	c, survive := fakeWith(owner, other, child, kept, shared, grandchild), matchers.SurviveDeletionOf
	check(t,
		row{survive(owner), child, "fail: the keeper deletes"},
		row{survive(owner).In(c), child, "fail: the keeper deletes"},
		row{survive(owner).In(c), grandchild, "fail: the keeper deletes"},
		row{survive(owner).In(c).Under(metav1.DeletePropagationOrphan), child, "pass:"},
		row{survive(other).In(c), child, "pass:"},
		row{survive(owner).In(c), kept, "pass:"},
		row{survive(owner).In(c), shared, "pass:"},
		row{
			matchers.LeaveNothingBehind().In(fakeWith(child)), owner,
			"fail: abroad/child (bears the keeper's mark for it",
		},
		row{matchers.LeaveNothingBehind().In(fakeWith(child)), other, "pass:"},
	)
}
