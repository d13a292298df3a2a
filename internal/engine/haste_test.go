package engine_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
)

// The program rewrites its child after a restart, but takes longer to get there than a short rest lasts.
func TestAShortRestOutlastsTheWorkOfAProgram(t *testing.T) {
	t.Parallel()
	type work func(context.Context, client.Client, *atomic.Bool)
	for name, slowly := range map[string]work{
		"it computes": func(_ context.Context, _ client.Client, computes *atomic.Bool) {
			computes.Store(true)
			time.Sleep(600 * time.Millisecond)
			computes.Store(false)
		},
		"it reads": func(ctx context.Context, c client.Client, _ *atomic.Bool) {
			for range 20 {
				time.Sleep(30 * time.Millisecond)
				_ = c.Get(ctx, client.ObjectKey{Namespace: "default", Name: "absent"}, &corev1.Secret{})
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := (&program{}).spec()
			spec.Horizon = 2 * time.Second
			spec.Processes[0].Start = func(ctx context.Context, config *rest.Config) error {
				var computes atomic.Bool
				host, _ := scheduler.HostOf(config)
				host.Observe(computes.Load)
				made := false
				p := &program{apply: func(ctx context.Context, c client.Client, w *sample.Widget) error {
					restarted := !made && c.Get(ctx, client.ObjectKeyFromObject(w), &corev1.ConfigMap{}) == nil
					if made = true; restarted {
						slowly(ctx, c, &computes)
					}
					child := corev1ac.ConfigMap(w.Name, w.Namespace).
						WithData(map[string]string{"restarted": fmt.Sprint(restarted)})
					return c.Apply(ctx, child, client.FieldOwner("operator"))
				}}
				return p.start(ctx, config)
			}
			var result engine.Result
			for _, c := range engine.Catalogue(spec, sample.NewWidget("default", "w")) {
				if c.Name == "resync" {
					result = c.Run(t.Context(), c.Name, engine.Caller{Unstored: true})
				}
			}
			NewWithT(t).Expect(result.Text).To(ContainSubstring("check idempotent failed"))
		})
	}
}
