package keeper_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/matchers"
)

// few has a child of each sort: one that refers to the owner, and two that cannot.
func (s *site) few() []client.Object { return []client.Object{s.Config, s.Dashboard, s.Role} }

func (s *site) forceAway(opts ...client.DeleteOption) {
	s.delete(s.db, opts...)
	s.Eventually(s.db).ShouldNot(matchers.HaveFinalizer("orphan").In(s.c))
	s.patch("kubectl-patch", s.db, `{"metadata":{"finalizers":null}}`)
}

func (s *site) recreateOwner() {
	s.db = sample.NewWidget(s.db.Namespace, s.db.Name)
	s.Expect(s.c.Create(s.ctx, s.db)).To(Succeed())
	s.Eventually(s.ready).Should(Equal("True"))
}

func (s *site) expectCleanEnd() {
	s.t.Helper()
	s.delete(s.db)
	s.Eventually(s.existing(append(s.children(), s.db)...)).Should(BeEmpty())
	s.Eventually(s.records).Should(BeEmpty())
}

func TestSetupCollectsAfterAStrippedFinalizer(t *testing.T) {
	onSite(t, func(s *site) {
		s.up(s.adding(s.few()...))
		s.stop()
		s.forceAway()
		s.run(s.adding(s.few()...))
		s.Eventually(s.existing(s.few()...)).Should(BeEmpty())
		s.Eventually(s.records).Should(BeEmpty())
	})
}

func TestSetupHandsOrphansToANamesakeOnly(t *testing.T) {
	for name, orphan := range map[string]func(*site){
		"finalized": func(s *site) { s.delete(s.db, orphaning) },
		"forced":    func(s *site) { s.stop(); s.forceAway(orphaning) },
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				s.up(s.adding(s.few()...))
				before := s.uids(s.few()...)
				orphan(s)
				s.upgrade(s.adding(s.few()...))
				s.Eventually(s.existing(s.db)).Should(BeEmpty())

				s.db = sample.NewWidget(s.db.Namespace, "stranger")
				s.Expect(s.c.Create(s.ctx, s.db)).To(Succeed())
				s.Eventually(s.ready).Should(HavePrefix("ReconcileFailed"))
				s.delete(s.db)

				s.db.Name = "db"
				s.recreateOwner()
				s.Expect(s.uids(s.few()...)).To(Equal(before))
				s.Expect(s.Config).To(matchers.BeControlledBy(s.db).In(s.c))
				s.expectCleanEnd()
			})
		})
	}
}

// A restore brings objects back one by one, with new UIDs and no owner references.
func TestSetupWaitsOutARestore(t *testing.T) {
	for name, copied := range map[string]struct{ records, children bool }{
		"all": {true, true}, "records": {records: true}, "children": {children: true},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				s.up(s.adding(s.few()...))
				s.stop()
				backup := []client.Object{live(s, s.Config)}
				if copied.children {
					backup = append(backup, live(s, s.Dashboard), live(s, s.Role))
				}
				for _, record := range s.records() {
					if copied.records {
						backup = append(backup, &record)
					}
				}
				s.forceAway()
				for _, obj := range backup {
					s.Expect(client.IgnoreNotFound(s.c.Delete(s.ctx, obj))).To(Succeed())
					obj.SetUID("")
					obj.SetResourceVersion("")
					obj.SetOwnerReferences(nil)
					obj.SetManagedFields([]metav1.ManagedFieldsEntry{{}}) // start them afresh
					s.Expect(s.c.Create(s.ctx, obj, client.FieldOwner("restorer"))).To(Succeed())
				}
				before := s.uids(s.few()...)
				s.upgrade(s.adding(s.Config, s.Dashboard))
				s.Expect(s.uids(s.few()...)).To(Equal(before))
				s.Expect(s.records()).To(HaveLen(1))

				s.recreateOwner()
				s.Expect(s.uids(s.Config, s.Dashboard)).To(Equal(before[:2]))
				s.Eventually(s.existing(s.Role)).Should(BeEmpty(), "the new owner does not declare it")
				s.Config.Data = map[string]string{"renamed": "v"}
				s.upgrade(s.adding(s.Config, s.Dashboard))
				s.Expect(live(s, s.Config).Data).To(Equal(s.Config.Data))
				s.expectCleanEnd()
			})
		})
	}
}

func TestSetupSurvivesTheLossOfItsNamespace(t *testing.T) {
	for name, deleted := range map[string]bool{"living owner": false, "deleted owner": true} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				s.up(s.adding(s.few()...))
				s.stop()
				own := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.own}}
				s.delete(own)
				s.Eventually(s.existing(own)).Should(BeEmpty())
				s.Expect(s.c.Create(s.ctx, own)).To(Succeed())
				if deleted {
					s.delete(s.db)
				}
				s.run(s.adding(s.Config, s.Dashboard))
				s.Eventually(s.existing(s.Role)).Should(BeEmpty())
				if !deleted {
					s.Expect(s.existing(s.few()...)()).To(HaveLen(2))
					s.delete(s.db)
				}
				s.Eventually(s.existing(append(s.few(), s.db)...)).Should(BeEmpty())
			})
		})
	}
}

func TestSetupTakesBackAReplacedChild(t *testing.T) {
	onSite(t, func(s *site) {
		s.up(s.adding(s.few()...))
		replacement := func() client.Object {
			return fixtures.ConfigMap(s.db.Namespace, s.Config.Name, map[string]string{"theirs": "v"})
		}
		repaired := And(matchers.BeControlledBy(s.db).In(s.c),
			matchers.ContainYAML("data: {db.conf: default, theirs: null}").In(s.c))
		s.Expect(s.c.Update(s.ctx, replacement(), client.FieldOwner("kubectl-replace"))).To(Succeed())
		s.Eventually(s.Config).Should(repaired)

		recreate := func(manager string) {
			s.stop()
			s.delete(s.Config)
			s.Expect(s.c.Create(s.ctx, replacement(), client.FieldOwner(manager))).To(Succeed())
			s.run(s.adding(s.few()...))
		}
		recreate("kubectl-replace") // with --force
		s.Eventually(s.Config).Should(repaired)
		recreate("kubectl-create")
		s.Eventually(s.ready).Should(ContainSubstring("has no owner"))
	})
}

func TestSetupOutlivesItsRightsToAKind(t *testing.T) {
	onSite(t, func(s *site) {
		s.up(s.adding(s.Config, s.Budget, s.Role))
		s.stop()
		s.faults.Add(faults.On(faults.Any, s.Budget).Forbidden(), faults.On(faults.Any, s.Role).Forbidden())
		next := s.adding(s.Config)
		next.Watch = []client.Object{&corev1.ConfigMap{}}
		s.upgrade(next)
		s.Expect(s.ready()).To(Equal("True"))
		s.Expect(s.db).To(matchers.HaveEvent("ChildrenAbandoned").WithMessage("ClusterRole").In(s.c))
		s.delete(s.db)
		s.Eventually(s.existing(s.db, s.Config, s.Budget)).Should(BeEmpty())

		s.faults.Heal()
		s.Eventually(s.existing(s.Role)).Should(BeEmpty(), "it was still on record")
		s.Eventually(s.records).Should(BeEmpty())
	})
}
