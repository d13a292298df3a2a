package memory_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/testutil/twoversions"
)

func TestConvertibleTypesNeedNoWebhook(t *testing.T) {
	g, rope := NewWithT(t), &twoversions.InFathoms{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Length: 2}
	cluster, err := memory.New(memory.Options{
		Scheme: twoversions.Scheme(), Objects: []client.Object{twoversions.CRD(), rope},
	})
	g.Expect(err).NotTo(HaveOccurred())
	var stored twoversions.InFeet
	g.Expect(cluster.Client().Get(t.Context(), client.ObjectKey{Name: "a"}, &stored)).To(Succeed())
	g.Expect(stored.Length).To(BeEquivalentTo(12))
}
