//go:build real

package scenarios_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/seatrial-dev/seatrial/faults"
	_ "github.com/seatrial-dev/seatrial/fixtures/envtest"
	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func TestRealControlPlaneRunsAScenario(t *testing.T) {
	t.Setenv("SEATRIAL_BACKEND", "envtest")
	s := scenario(t, correct,
		scenarios.Inject(faults.On(faults.Update, widget).Subresource("status").Times(2).Conflict()),
		scenarios.Create(widget),
		scenarios.Expect(widget, hasSize(1)),
		scenarios.Hold(faults.Watch, widget),
		resize(2),
		scenarios.Expect(widget, hasSize(1)),
		scenarios.Heal(),
		scenarios.Restart(),
		scenarios.Expect(configOf(widget), HaveField("Data", HaveKeyWithValue("size", "2"))),
		scenarios.Delete(widget),
		scenarios.Expect(configOf(widget), matchers.BeGone()),
	)
	wantPass(t, run(t, s), "the collector's steps are not scheduled")
}

func TestRealControlPlaneRunsTheCatalogue(t *testing.T) {
	s := withRoles(t, conformance(t, conforming), ", update")
	s.Cluster.Backend, s.Search.Runs = "envtest", 0
	s.Conform(t, widget, resize(2))
}

func TestRealControlPlaneShowsThePanicOfAWebhook(t *testing.T) {
	file := filepath.Join(t.TempDir(), "webhook.yaml")
	NewWithT(t).Expect(os.WriteFile(file, []byte(webhookConfig), 0o600)).To(Succeed())
	s := scenario(t, nil)
	s.Cluster.Backend, s.Cluster.Webhooks = "envtest", []string{file}
	s.Setup = func(mgr ctrl.Manager) error {
		panicking := func(context.Context, admission.Request) admission.Response { panic("no policy") }
		hook := &admission.Webhook{Handler: admission.HandlerFunc(panicking)}
		mgr.GetWebhookServer().Register("/mutate-sample-seatrial-dev-v1-widget", hook)
		return setup(1, correct)(mgr)
	}
	wantFailure(t, run(t, s), "check no-panic failed", "no policy")
}
