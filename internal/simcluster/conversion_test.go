package simcluster_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/ropes"
	"github.com/seatrial-dev/seatrial/internal/simcluster"
)

func TestConvertibleTypesNeedNoWebhook(t *testing.T) {
	g, rope := NewWithT(t), &ropes.InFathoms{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Length: 2}
	cluster, err := simcluster.New(simcluster.Options{Scheme: ropes.Scheme(), Objects: []client.Object{ropes.CRD(), rope}})
	g.Expect(err).NotTo(HaveOccurred())
	var stored ropes.InFeet
	g.Expect(cluster.Client().Get(t.Context(), client.ObjectKey{Name: "a"}, &stored)).To(Succeed())
	g.Expect(stored.Length).To(BeEquivalentTo(12))
}
