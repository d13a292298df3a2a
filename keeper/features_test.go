package keeper_test

import (
	"cmp"
	"context"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/matchers"
)

func TestSetupHoldsBackAWaveButRepairsIt(t *testing.T) {
	onSite(t, func(s *site) {
		waves := func(job client.Object, conf string) options {
			config := fixtures.ConfigMap(s.db.Namespace, s.Config.Name, map[string]string{"db.conf": conf})
			return s.declaring(func(_ context.Context, c *keeper.Children) error {
				c.Wave(1).Add(config, s.Service)
				c.Add(job)
				return nil
			})
		}
		first, second := fixtures.Job(s.db.Namespace, "migrate-1"), fixtures.Job(s.db.Namespace, "migrate-2")
		s.cluster.Create(s.t, s.db)
		s.upgrade(waves(first, "1"))
		s.Expect(s.ready()).To(And(HavePrefix("Waiting: "), ContainSubstring("earlier wave")))
		s.Expect(s.existing(s.Config, s.Service)()).To(BeEmpty())
		s.cluster.FinishJob(first)
		s.Eventually(s.ready).Should(Equal("True"))

		s.upgrade(waves(second, "2"))
		s.delete(s.Service)
		s.Eventually(s.existing(s.Service, first)).Should(HaveLen(2))
		s.Expect(live(s, s.Config).Data).To(HaveKeyWithValue("db.conf", "1"))
		s.cluster.FinishJob(second)
		s.Eventually(s.existing(first)).Should(BeEmpty())
		s.Expect(live(s, s.Config).Data).To(HaveKeyWithValue("db.conf", "2"))
	})
}

func TestSetupFinalizesBeforeTheChildrenGo(t *testing.T) {
	for _, orphan := range []bool{false, true} {
		onSite(t, func(s *site) {
			var backedUp atomic.Bool
			successes, o := make(chan bool, 10), s.adding(s.Config)
			o.Finalize = func(_ context.Context, _ *sample.Widget, orphaned bool) error {
				if !backedUp.Load() {
					return keeper.Waiting("for the last backup")
				}
				successes <- orphaned
				return nil
			}
			s.up(o)
			if orphan {
				s.delete(s.db, orphaning)
			} else {
				s.delete(s.db)
			}
			s.Eventually(s.ready).Should(Equal("Waiting: for the last backup"))
			s.Expect(s.existing(s.Config)()).To(HaveLen(1))
			backedUp.Store(true)
			s.Eventually(s.existing(s.db)).Should(BeEmpty())
			s.Expect(successes).To(And(HaveLen(1), Receive(Equal(orphan))))
			s.Expect(len(s.existing(s.Config)()) == 1).To(Equal(orphan))
		})
	}
}

func TestSetupWakesOnWhatDeclareRead(t *testing.T) {
	onSite(t, func(s *site) {
		input := fixtures.Secret(s.db.Namespace, "input", map[string]string{"k": "1"})
		var declared atomic.Int32
		o := s.declaring(func(ctx context.Context, c *keeper.Children) error {
			declared.Add(1)
			secret, peers := &corev1.Secret{}, &corev1.ServiceList{}
			if c.Client().Get(ctx, client.ObjectKeyFromObject(input), secret) != nil {
				return keeper.Waiting("for the Secret %s", input.Name)
			}
			err := c.Client().List(ctx, peers, client.InNamespace(s.dashboards), client.MatchingLabels{"peer": "yes"})
			data := map[string]string{"k": string(secret.Data["k"])}
			for _, peer := range peers.Items {
				data[peer.Name] = "peer"
			}
			c.Add(fixtures.ConfigMap(s.db.Namespace, s.Config.Name, data))
			return err
		})
		o.Interval = time.Hour
		s.cluster.Create(s.t, s.db)
		s.run(o)
		s.Eventually(s.ready).Should(Equal("Waiting: for the Secret input"))
		s.cluster.Create(s.t, input)
		s.Eventually(s.ready).Should(Equal("True"))
		s.rest()
		s.cluster.Create(s.t, fixtures.Service(s.dashboards, "a", 80, fixtures.Label("peer", "yes")))
		s.Eventually(s.Config).Should(matchers.ContainYAML("data: {a: peer}").In(s.c))
		s.rest()
		before := declared.Load()
		s.cluster.Create(s.t, fixtures.Service(s.dashboards, "b", 80), fixtures.Secret(s.db.Namespace, "other", nil))
		s.rest()
		s.Expect(declared.Load()).To(Equal(before), "it read neither")
	})
}

func TestSetupPauses(t *testing.T) {
	onSite(t, func(s *site) {
		s.up(s.adding(s.Config, s.Dashboard))
		pause := func(value string) {
			s.patch("kubectl-annotate", s.db, `{"metadata":{"annotations":{%q:%q}}}`, keeper.PausedAnnotation, value)
		}
		pause("true")
		s.Eventually(s.ready).Should(HavePrefix("Paused: "))
		s.delete(s.Config)
		s.rest()
		s.Expect(s.existing(s.Config)()).To(BeEmpty())
		pause("false")
		s.Eventually(s.existing(s.Config)).Should(HaveLen(1))
		pause("true")
		s.expectCleanEnd()
	})
}

func TestSetupTellsEventsAndMetrics(t *testing.T) {
	onSite(t, func(s *site) {
		// total sums a metric over the series of this controller that have a label's value.
		total := func(name, value string) (sum float64) {
			families, err := metrics.Registry.Gather()
			s.Expect(err).NotTo(HaveOccurred())
			for _, family := range families {
				for _, series := range family.GetMetric() {
					values := map[string]bool{}
					for _, label := range series.GetLabel() {
						values[label.GetValue()] = true
					}
					if family.GetName() == name && values[s.own] && values[value] {
						sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
					}
				}
			}
			return sum
		}
		named := func(o options) options { o.Name = s.own; return o }
		s.cluster.Create(s.t, fixtures.ConfigMap(s.db.Namespace, "taken", nil))
		o := s.whole()
		o.Declare = func(_ context.Context, db *sample.Widget, c *keeper.Children) error {
			if c.Add(s.Service); db.Spec.Size > 0 {
				c.Add(fixtures.ConfigMap(db.Namespace, cmp.Or(db.Spec.Data["name"], "first"), nil))
			}
			return nil
		}
		s.up(named(o))
		s.Eventually(s.db).Should(matchers.HaveEvent("ChildrenCreated").WithMessage("/first, Service").In(s.c))
		s.Expect([]float64{total("keeper_child_changes_total", "Created"), total("keeper_owners", "Current")}).
			To(HaveExactElements(2.0, 1.0))
		s.patch("test", s.db, `{"spec":{"data":{"name":"taken"}}}`)
		s.Eventually(s.db).Should(matchers.HaveEvent("ReconcileFailed").OfType("Warning").In(s.c))
		s.Expect(total("keeper_child_failures_total", "ConfigMap")).To(BeNumerically(">", 0))
		s.patch("test", s.db, `{"spec":{"size":0}}`)
		s.Eventually(s.db).Should(matchers.HaveEvent("ChildrenDeleted").WithMessage("/first").In(s.c))
		s.delete(s.db)
		s.Eventually(total).WithArguments("keeper_owners", s.own).Should(BeZero())
	})
}

func TestSetupNamesAFailedPod(t *testing.T) {
	onSite(t, func(s *site) {
		s.cluster.FailPods(s.Server)
		s.cluster.Create(s.t, s.db)
		s.run(s.adding(s.Server))
		s.Eventually(s.ready).Should(And(HavePrefix("Failed: "), ContainSubstring("db-0")))
		s.Expect(s.requests(func() { s.upgrade(s.adding(s.Server)) })).NotTo(matchers.HaveWritten(faults.Write, nil))
	})
}
