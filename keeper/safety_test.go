package keeper_test

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/examples/operator/database"
	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
	"github.com/seatrial-dev/seatrial/matchers"
)

func TestSetupRefersToTheOwnerUnlessAChildIsToStay(t *testing.T) {
	onSite(t, func(s *site) {
		declare := func(password policy.Object) options {
			return s.declaring(func(ctx context.Context, c *keeper.Children) error {
				c.Add(s.Service, s.Dashboard)
				c.With(policy.Object{Shared: true}).Add(s.Config)
				_, err := keeper.Sync(ctx, c.With(password), s.Password, database.EnsurePassword)
				return err
			})
		}
		s.up(declare(policy.Object{}))
		s.Expect([]client.Object{s.Service, s.Password}).To(HaveEach(matchers.BeControlledBy(s.db).In(s.c)))
		s.upgrade(declare(policy.Object{Retention: policy.Forever}))
		s.Expect([]client.Object{s.Dashboard, s.Config, s.Password}).To(HaveEach(matchers.BeOrphaned().In(s.c)))
		s.Expect(s.Password).To(matchers.SurviveDeletionOf(s.db).In(s.c))
		s.Expect(s.Dashboard).To(matchers.BeCollectedWith(s.db).In(s.c))

		s.delete(s.db, client.PropagationPolicy("Foreground"))
		s.Eventually(s.existing(append(s.children(), s.db)...)).Should(ConsistOf(s.Password.Name))
	})
}

func TestSetupKeepsDataThatIsNoLongerDeclared(t *testing.T) {
	onSite(t, func(s *site) {
		claim := fixtures.PersistentVolumeClaim(s.db.Namespace, "backups")
		left := s.existing(s.Config, claim)
		s.up(s.adding(s.Config, claim))
		s.upgrade(s.adding())
		s.Expect(left()).To(HaveLen(2))
		s.Expect(s.ready()).To(ContainSubstring("AllowEmpty"))

		empty := s.declaring(func(_ context.Context, c *keeper.Children) error { c.AllowEmpty(); return nil })
		s.upgrade(empty)
		s.Expect(left()).To(ConsistOf("backups"))
		s.Expect(s.ready()).To(Equal("True"))
		s.run(with(empty, policy.Set{Collect: []policy.Collect{{Selector: policy.Selector{All: true}}}}))
		s.Eventually(left).Should(BeEmpty())
	})
}

func TestSetupRemovesALeftoverOnceItsSuccessorsAreReady(t *testing.T) {
	onSite(t, func(s *site) {
		deployment := func(name string) client.Object { return fixtures.Deployment(s.db.Namespace, name, 1) }
		blue, green := deployment("blue"), deployment("green")
		s.up(s.adding(blue, s.Config))
		s.cluster.FailPods(green)
		s.upgrade(s.adding(green, s.Config))
		s.Eventually(s.ready).Should(ContainSubstring("blue has yet to go"))
		s.Expect(s.existing(blue)()).To(HaveLen(1))
		s.cluster.RunPods(green)
		s.Eventually(s.existing(blue)).Should(BeEmpty())

		// A child that was there before is no successor.
		s.patch("test", s.db, `{"spec":{"size":2}}`)
		s.Eventually(s.ready).Should(Equal("True"))
		s.cluster.FailPods(green)
		s.Eventually(s.ready).ShouldNot(Equal("True"))
		s.run(s.adding(green))
		s.Eventually(s.existing(s.Config)).Should(BeEmpty())
	})
}

func TestSetupRemovesALeftoverOnlyIfItIsInTheWay(t *testing.T) {
	onSite(t, func(s *site) {
		service := func(name string, nodePort int32) client.Object {
			service := fixtures.Service(s.db.Namespace, name, 80)
			service.Spec.Type, service.Spec.Ports[0].NodePort = corev1.ServiceTypeNodePort, nodePort
			return service
		}
		s.cluster.Create(s.t, service("foreign", 30002))
		left := s.existing(service("old", 0), service("new", 0))
		s.up(s.adding(service("old", 30001)))
		s.upgrade(s.adding(service("new", 30002)))
		s.Expect(left()).To(ConsistOf("old"))
		s.run(s.adding(service("new", 30001)))
		s.Eventually(left).Should(ConsistOf("new"))
	})
}

func TestSetupRecreatesAStatefulSetAroundItsPods(t *testing.T) {
	onSite(t, func(s *site) {
		server := func() options {
			s.Server.Spec.Replicas = nil
			return with(s.adding(s.Server), policy.Set{Update: []policy.Update{
				{Selector: policy.Selector{All: true}, RecreateOn: []string{"spec.volumeClaimTemplates"}},
			}})
		}
		s.up(server())
		s.patch("autoscaler", s.Server, `{"spec":{"replicas":2}}`)
		kept := []client.Object{
			fixtures.Pod(s.db.Namespace, "db-1"), fixtures.PersistentVolumeClaim(s.db.Namespace, "data-db-1"),
		}
		s.Eventually(s.existing(kept...)).Should(HaveLen(2))
		before := s.uids(kept...)

		s.db.Spec.Data = map[string]string{"storage": "2Gi"}
		s.Objects = database.ObjectsOf(s.db, s.dashboards)
		s.upgrade(server())
		s.Eventually(s.Server).Should(matchers.ContainYAML(
			`spec: {replicas: 2, volumeClaimTemplates: [{spec: {resources: {requests: {storage: 2Gi}}}}]}`).In(s.c))
		s.Eventually(s.ready).Should(Equal("True"))
		s.Expect(s.uids(kept...)).To(Equal(before))
	})
}

func TestSetupMovesAChildBetweenAddAndSync(t *testing.T) {
	onSite(t, func(s *site) {
		syncing := s.declaring(func(ctx context.Context, c *keeper.Children) error {
			_, err := keeper.Sync(ctx, c, s.Password, func(secret *corev1.Secret) error {
				secret.Data["generated"] = []byte("once")
				return nil
			})
			return err
		})
		added := fixtures.Secret(s.db.Namespace, s.Password.Name, map[string]string{"password": "given"})
		s.up(s.adding(added))
		before := s.uids(s.Password)
		for _, o := range []options{syncing, s.adding(added), syncing} {
			s.upgrade(o)
			s.Expect(live(s, s.Password)).To(And(
				HaveField("UID", before[0]), matchers.ContainYAML("stringData: {password: given, generated: once}")))
			s.Expect(s.ready()).To(Equal("True"))
		}
		s.run(s.declaring(func(ctx context.Context, c *keeper.Children) error {
			c.Add(added)
			return syncing.Declare(ctx, nil, c)
		}))
		s.Eventually(s.ready).Should(ContainSubstring("both added and synced"))
	})
}

func TestSetupSyncLeavesAUsersObject(t *testing.T) {
	onSite(t, func(s *site) {
		theirs := fixtures.Secret(s.db.Namespace, s.Password.Name, nil)
		s.cluster.Create(s.t, theirs, s.db)
		s.run(s.whole())
		s.Eventually(s.ready).Should(ContainSubstring("has no owner"))
		s.delete(s.db)
		s.Eventually(s.existing(s.db)).Should(BeEmpty())
		s.Expect(live(s, theirs).ResourceVersion).To(Equal(theirs.ResourceVersion))
	})
}

func TestSetupRepairsTheOthersWhileASyncFails(t *testing.T) {
	onSite(t, func(s *site) {
		s.up(s.declaring(func(ctx context.Context, c *keeper.Children) error {
			if _, err := keeper.Sync(ctx, c, s.Password, nil); err != nil {
				return err
			}
			c.Add(s.Service)
			return nil
		}))
		s.faults.Add(faults.On(faults.Create, s.Password).Forbidden())
		s.delete(s.Password)
		s.Eventually(s.ready).Should(HavePrefix("ReconcileFailed"))
		s.delete(s.Service)
		s.Eventually(s.Service).Should(matchers.BeControlledBy(s.db).In(s.c))
	})
}

func TestSetupLeavesDeletedWhatAPolicyLeavesAlone(t *testing.T) {
	onSite(t, func(s *site) {
		declare := func() options {
			job, config := s.Schema.DeepCopy(), s.Config.DeepCopy()
			return s.declaring(func(_ context.Context, c *keeper.Children) error {
				c.With(policy.Object{ApplyOnce: []string{"*"}}).Add(job)
				c.With(policy.Object{NoRepair: true}).Add(config)
				return nil
			})
		}
		s.up(declare())
		s.patch("kubectl-edit", s.Config, `{"data":{"db.conf":"mine","more":"v"}}`)
		s.rest()
		s.Expect(live(s, s.Config).Data).To(Equal(map[string]string{"db.conf": "mine", "more": "v"}))
		s.delete(s.Config)
		s.delete(s.Schema)
		s.patch("test", s.db, `{"spec":{"size":2}}`)
		s.rest()
		s.Expect(s.existing(s.Config, s.Schema)()).To(BeEmpty())
		s.Expect(s.ready()).To(Equal("True"))

		s.Schema.Spec.Template.Spec.Containers[0].Image, s.Config.Data["db.conf"] = "example.com/next", "next"
		s.upgrade(declare())
		s.Expect(s.existing(s.Config, s.Schema)()).To(ConsistOf(s.Config.Name))
		s.Expect(s.faults).To(matchers.HaveWritten(faults.Create, &batchv1.Job{}).Times(1))
	})
}

func TestSetupRepairsTheOthersAndQuotesNoValue(t *testing.T) {
	onSite(t, func(s *site) {
		container := &s.Schema.Spec.Template.Spec.Containers[0]
		container.Env = []corev1.EnvVar{{Name: "DSN", Value: "root:hunter2"}}
		s.up(s.adding(s.Schema, s.Service))
		container.Env[0].Value = "root:hunter3"
		s.run(s.adding(s.Schema, s.Service, s.Config, &corev1.ConfigMap{}))
		s.Eventually(s.ready).Should(And(HavePrefix("ReconcileFailed"),
			ContainSubstring("spec.template"), ContainSubstring("immutable")))
		s.Expect(s.ready()).NotTo(ContainSubstring("hunter"))
		s.delete(s.Service)
		s.Eventually(s.existing(s.Service, s.Config)).Should(HaveLen(2))
	})
}
