package faults_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/format"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/faults"
)

func TestARuleIsSpentOnADryRunOnlyIfItAsks(t *testing.T) {
	const real, dry = "create ConfigMap default/a [timeout]", "create ConfigMap default/a (dry run) [timeout]"
	once := faults.On(faults.Create, nil).Times(1)
	for _, test := range []struct {
		selector faults.Selector
		want     string
	}{
		{once, real},
		{once.Where(func(r faults.Request) bool { return r.Name == "a" }), real},
		{once.Where(func(r faults.Request) bool { return r.DryRun }), dry},
		{once.DryRun(), dry},
	} {
		g, injector := NewWithT(t), faults.New(t, test.selector.Timeout())
		c := injector.Client(fake.NewClientBuilder().Build())
		for _, opts := range [][]client.CreateOption{{client.DryRunAll}, nil} {
			_ = c.Create(t.Context(),
				&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}, opts...)
		}
		g.Expect(fmt.Sprint(injector.Injections())).To(Equal("[" + test.want + "]"))
		g.Expect(format.Object(injector.Injections(), 0)).
			To(And(ContainSubstring(test.want), Not(ContainSubstring("Verb"))))
	}
}
