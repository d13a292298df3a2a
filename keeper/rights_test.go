package keeper_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/matchers"
)

// documentedRights returns the rules of the manual's markers, by namespace.
func documentedRights(t *testing.T) map[string][]rbacv1.PolicyRule {
	page, err := os.ReadFile("../docs/keeper.md")
	g := NewWithT(t)
	g.Expect(err).NotTo(HaveOccurred())
	rules := map[string][]rbacv1.PolicyRule{}
	marker := regexp.MustCompile(`\+kubebuilder:rbac:groups=(\S+?),(?:namespace=(\S+?),)?resources=(\S+?),verbs=(\S+)`)
	for _, m := range marker.FindAllStringSubmatch(string(page), -1) {
		rules[m[2]] = append(rules[m[2]], rbacv1.PolicyRule{
			APIGroups: strings.Split(strings.ReplaceAll(m[1], `""`, ""), ";"),
			Resources: strings.Split(m[3], ";"), Verbs: strings.Split(m[4], ";"),
		})
	}
	g.Expect(rules).To(And(HaveLen(2), HaveKey(""), HaveKey("site-system")))
	return rules
}

// grant gives a subject rules in one namespace or, given none, in all.
func (s *site) grant(subject rbacv1.Subject, namespace string, rules []rbacv1.PolicyRule) {
	name := metav1.ObjectMeta{Namespace: namespace, Name: "site"}
	objects := []client.Object{
		&rbacv1.Role{ObjectMeta: name, Rules: rules},
		&rbacv1.RoleBinding{
			ObjectMeta: name, Subjects: []rbacv1.Subject{subject}, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "site"},
		},
	}
	if namespace == "" {
		objects = []client.Object{
			&rbacv1.ClusterRole{ObjectMeta: name, Rules: rules},
			&rbacv1.ClusterRoleBinding{
				ObjectMeta: name, Subjects: []rbacv1.Subject{subject},
				RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "site"},
			},
		}
	}
	for _, obj := range objects {
		s.Expect(s.c.Create(s.ctx, obj)).To(Succeed())
	}
}

// useEveryRight takes the manual's controller through all that needs a right. It needs no
// other controller.
func (s *site) useEveryRight() {
	web, abroad := fixtures.Deployment(s.db.Namespace, "web", 1), fixtures.Service(s.dashboards, "abroad", 80)
	o := s.whole()
	o.Watch = []client.Object{&appsv1.Deployment{}, &corev1.Service{}}
	o.Declare = func(_ context.Context, db *sample.Widget, c *keeper.Children) error {
		if c.Add(abroad); db.Spec.Size > 1 {
			c.Add(web)
		}
		return nil
	}
	s.up(o) // with a witness, since no child can refer to the owner
	s.patch("test", s.db, `{"spec":{"size":2}}`)
	s.Eventually(web).Should(matchers.BlockOwnerDeletion(s.db).In(s.c))
	s.Eventually(s.faults.Calls).Should(ContainElement(HaveField("Kind", "ReplicaSet")))
	s.patch("kubectl-edit", web, `{"metadata":{"ownerReferences":null},"spec":{"paused":true}}`)
	s.Eventually(web).Should(And(matchers.BeControlledBy(s.db).In(s.c),
		matchers.ContainYAML("spec: {paused: null}").In(s.c)))
	s.Eventually(s.db).Should(matchers.HaveEvent("ChildrenUpdated").In(s.c))
	s.patch("test", s.db, `{"spec":{"size":1}}`)
	s.Eventually(s.existing(web)).Should(BeEmpty())
	s.delete(s.db)
	s.Eventually(s.existing(s.db, abroad)).Should(BeEmpty())
	s.Eventually(s.records).Should(BeEmpty())
	s.Expect(slices.DeleteFunc(s.faults.Calls(), func(r faults.Record) bool { return !apierrors.IsForbidden(r.Err) })).
		To(BeEmpty())
}

func TestSetupNeedsOnlyTheDocumentedRights(t *testing.T) {
	rights, file := documentedRights(t), filepath.Join(t.TempDir(), "role.yaml")
	role, err := yaml.Marshal(rbacv1.ClusterRole{
		TypeMeta:   metav1.TypeMeta{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole"},
		ObjectMeta: metav1.ObjectMeta{Name: "operator"}, Rules: rights[""],
	})
	NewWithT(t).Expect(os.WriteFile(file, role, 0o600), err).To(Succeed())
	onSiteWith(t, fixtures.Options{RBAC: []string{file}}, func(s *site) {
		s.grant(rbacv1.Subject{Kind: rbacv1.GroupKind, Name: "system:serviceaccounts"}, s.own, rights["site-system"])
		s.cluster.HoldPods(fixtures.Deployment(s.db.Namespace, "web", 1))
		s.useEveryRight()
	})
}
