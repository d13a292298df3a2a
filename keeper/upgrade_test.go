package keeper_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/examples/operator/database"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
	"github.com/seatrial-dev/seatrial/matchers"
)

// replayRelease makes the requests that commit 1bf6076 made, for this site's owner and namespaces.
func (s *site) replayRelease() {
	s.db.Finalizers = []string{"keeper.seatrial.dev/database"}
	s.Expect(s.c.Create(s.ctx, s.db)).To(Succeed())
	data, err := os.ReadFile("testdata/released.yaml")
	s.Expect(err).NotTo(HaveOccurred())
	documents := strings.Split(string(data), "---\n")
	move := strings.NewReplacer(regexp.MustCompile(`UID (\S+)\.`).FindStringSubmatch(documents[0])[1], string(s.db.UID),
		"own-namespace", s.own, "dashboard-namespace", s.dashboards, "tenant-namespace", s.db.Namespace).Replace
	for _, document := range documents[1:] {
		u := &unstructured.Unstructured{}
		s.Expect(yaml.Unmarshal([]byte(move(document)), u)).To(Succeed())
		if u.Object["type"] == "keeper.seatrial.dev/record" {
			values := u.Object["data"].(map[string]any)
			decode := func(key string) string {
				text, err := base64.StdEncoding.DecodeString(values[key].(string))
				s.Expect(err).NotTo(HaveOccurred())
				return string(text)
			}
			sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
			body := move(decode("body"))
			var record struct {
				Entries []struct {
					Applied  string
					Manifest json.RawMessage
				}
			}
			s.Expect(json.Unmarshal([]byte(body), &record)).To(Succeed())
			for _, e := range record.Entries { // the hashes of the manifests move with them
				body = strings.Replace(body, e.Applied, sum(string(e.Manifest))[:32], 1)
			}
			header := strings.Replace(move(decode("header")), sum(decode("body")), sum(body), 1)
			u.Object["stringData"] = map[string]any{"body": body, "header": header}
		}
		s.Expect(s.c.Create(s.ctx, u, client.FieldOwner("manager"))).To(Succeed())
	}
}

// released is the operator as it declared the fixture's objects or, if slim, without
// some of their fields.
func (s *site) released(slim bool) options {
	o := database.ObjectsOf(s.db, s.dashboards)
	if pod := &o.Pooler.Spec.Template.Spec; !slim {
		o.Config.Data["old"], o.Pooler.Labels, o.Pooler.Spec.Replicas = "key",
			map[string]string{"old": "label"}, new(int32(2))
		pod.NodeSelector = map[string]string{"kubernetes.io/os": "linux"}
		pod.Containers[0].Env = []corev1.EnvVar{{Name: "OLD", Value: "1"}}
		pod.Containers[0].LivenessProbe = &corev1.Probe{
			ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}},
		}
	}
	return with(s.declaring(func(ctx context.Context, c *keeper.Children) error {
		c.Add(o.Declared()...)
		_, err := keeper.Sync(ctx, c, o.Password, database.EnsurePassword)
		return err
	}), policy.Set{Update: []policy.Update{
		{
			Selector:   policy.Selector{Kinds: []string{"Job", "StatefulSet"}},
			RecreateOn: []string{"spec.template", "spec.volumeClaimTemplates"},
		},
	}})
}

func TestSetupTakesOverFromTheReleasedKeeper(t *testing.T) {
	for name, atOnce := range map[string]bool{"fields dropped later": false, "fields dropped at once": true} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				s.replayRelease()
				s.patch("mesh", s.Pooler,
					`{"spec":{"template":{"spec":{"containers":[{"name":"sidecar","image":"mesh"}]}}}}`)
				s.patch("kubectl-edit", s.Server, `{"spec":{"template":{"spec":{"hostname":"kept"}}}}`)
				templates := func() []corev1.PodTemplateSpec {
					return []corev1.PodTemplateSpec{
						live(s, s.Server).Spec.Template, live(s, s.Schema).Spec.Template, live(s, s.Pooler).Spec.Template,
					}
				}
				uids, before := s.uids(s.children()...), templates()
				if !atOnce {
					s.upgrade(s.released(false))
					s.Eventually(s.ready).Should(Equal("True"))
					s.Expect(templates()).To(Equal(before))
				}
				s.upgrade(s.released(true))
				s.Eventually(s.ready).Should(Equal("True"))
				s.Expect(s.uids(s.children()...)).To(Equal(uids))
				s.Expect(templates()[:2]).To(Equal(before[:2]))
				s.Expect(live(s, s.Pooler)).To(And(matchers.BeControlledBy(s.db), matchers.ContainYAML(`
					metadata: {labels: {old: null}, annotations: {keeper.seatrial.dev/last-applied-fields: null}}
					spec:
					  replicas: 2
					  template: {spec: {nodeSelector: null, containers: [{name: sidecar}, {name: pooler, env: null, livenessProbe: null}]}}`)))
				s.Expect(live(s, s.Config).Data).To(Equal(s.Config.Data))
				s.Expect(live(s, s.Password)).To(matchers.ContainYAML("stringData: {password: from-the-old-release}"))
				s.Expect(s.records()).To(HaveEach(HaveField("Finalizers", BeEmpty())))
				s.rest()
				s.Expect(s.requests(s.poke)).To(BeEmpty())
				s.expectCleanEnd()
			})
		})
	}
}

func TestSetupHonoursOrphaningUnderTheReleasedKeeper(t *testing.T) {
	onSite(t, func(s *site) {
		s.replayRelease()
		witness := &appsv1.ControllerRevision{}
		witness.Namespace, witness.Name = s.db.Namespace, fmt.Sprintf("database-%s-witness", s.db.UID)
		s.delete(s.db, orphaning)
		s.Eventually(s.db).ShouldNot(matchers.HaveFinalizer("orphan").In(s.c))
		s.run(s.released(false))
		s.Eventually(s.existing(s.db, witness)).Should(BeEmpty())
		s.Expect(s.existing(s.children()...)()).To(HaveLen(12))
		s.recreateOwner()
		s.expectCleanEnd()
	})
}
