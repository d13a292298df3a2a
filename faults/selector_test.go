package faults_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/faults"
)

// everyCall makes one call of each sort, whatever becomes of the others.
func everyCall(x trial) {
	q, _ := x.get("a")
	_, _ = x.list("team=red")
	if w, err := x.Watch(x.ctx, metav1.ListOptions{}); err == nil {
		w.Stop()
	}
	_, _ = x.create(newQuota("b", "team", "blue"))
	_, _ = x.update(q)
	_, _ = x.UpdateStatus(x.ctx, q, metav1.UpdateOptions{})
	_, _ = x.label("a", "size", "large")
	_, _ = x.apply("a", "shape", "round")
	_ = x.Delete(x.ctx, "b", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	_ = x.DeleteCollection(x.ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
}

func TestSelectionAndRecording(t *testing.T) {
	all := faults.On(faults.Any, nil)
	selectors := []struct {
		faults.Selector
		want string
	}{
		{all, "get list watch create update update patch apply deletecollection"},
		{faults.On(faults.Patch|faults.Get, nil), "get patch"},
		{faults.On(faults.Read, &corev1.ResourceQuotaList{}), "get list watch"},
		{faults.On(faults.Any, &corev1.Pod{}), ""},
		{faults.On(faults.Any, newQuota("b")), "list watch create deletecollection"},
		{faults.On(faults.Write, nil).Kind("ResourceQuota").Name("a"), "update update patch apply deletecollection"},
		{all.Kind("ResourceQuota.example.com"), ""},
		{all.Namespace("other"), ""},
		{all.Subresource("status"), "update"},
		{faults.On(faults.Update, nil).Subresource(""), "update"},
		{all.Labels(map[string]string{"team": "red"}), "get list update update patch apply"},
		{all.Labels(map[string]string{"team": "blue"}), "create"},
		{all.Labels(map[string]string{"team": "blue"}).DryRun(), "delete"},
		{
			all.Where(func(r faults.Request) bool {
				return r.Object != nil && r.Object.GetLabels()["shape"] == "round"
			}), "apply",
		},
		{all.Where(func(r faults.Request) bool { return strings.Contains(string(r.Patch), "large") }), "patch"},
		{all.Nth(2), "list"},
		{all.Times(2), "get list"},
		{all.Nth(3).Times(2), "watch create"},
		{all.Every(4), "create apply"},
		{all.Nth(1).Every(6), "get patch"},
	}
	onEveryAdapter(t, func(x trial) {
		x.must(x.create(newQuota("a", "team", "red")))
		x.in.ClearCalls()
		logs := make([]verbLog, len(selectors))
		for i, s := range selectors {
			x.in.Add(s.Before(logs[i].add).Optional())
		}
		everyCall(x)
		for i, s := range selectors {
			x.Expect(logs[i].String()).To(Equal(s.want), s.Conflict().String())
		}
		var calls []string
		for _, r := range x.in.Calls() {
			calls = append(calls, r.Call.String())
		}
		x.Expect(strings.ReplaceAll(strings.Join(calls, "; "), " ResourceQuota", "")).To(Equal(
			"get default/a; list in default; watch in default; create default/b; update default/a; update default/a status; " +
				"patch default/a; apply default/a; delete default/b (dry run); deletecollection in default"))
	})
}

func TestEveryVerbCanFail(t *testing.T) {
	onEveryAdapter(t, func(x trial) {
		x.must(x.create(newQuota("a")))
		x.in.Add(faults.On(faults.Any&^faults.Get, nil).Forbidden())
		everyCall(x)
		x.Expect(x.in.Injections()).To(And(HaveLen(8), HaveEach(HaveField("Err", HaveOccurred()))))
		x.in.Heal()
		x.Expect(x.list("")).To(ConsistOf(And(HaveField("Name", "a"), HaveField("Labels", BeEmpty()))))
	})
}

func TestRulesTakeTurns(t *testing.T) {
	onEveryAdapter(t, func(x trial) {
		create := faults.On(faults.Create, nil)
		x.in.Add(create.Times(1).Conflict(), create.Times(1).Forbidden(),
			create.Nth(3).Timeout(), create.Nth(3).Latency(0))
		for range 5 {
			_, _ = x.create(newQuota("a"))
		}
		x.Expect(strings.ReplaceAll(fmt.Sprint(x.in.Calls()), "create ResourceQuota default/", "")).To(
			Equal("[a [conflict] a [forbidden] a [latency+timeout] a a [failed]]"))
	})
}
