package conform

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/seatrial-dev/seatrial/internal/cli/scenariofile"
)

func TestASampleGetsTheSamplesThatItNames(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	const secret = "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: login}}"
	var files []string
	for _, text := range []string{
		"metadata: {name: backup}, spec: {data: {of: database}}}" + secret,
		"metadata: {name: database}, spec: {data: {in: server}}}",
		"metadata: {name: server}, spec: {data: {note: no database}}}" + secret,
	} {
		file := filepath.Join(dir, text[17:21]+".yaml")
		g.Expect(os.WriteFile(file, []byte("{apiVersion: sample.seatrial.dev/v1, kind: Widget, "+text), 0o600)).
			To(Succeed())
		files = append(files, file)
	}
	cluster, err := scenariofile.NewCluster([]string{"../../../fixtures/sample/crds"}, "")
	g.Expect(err).NotTo(HaveOccurred())
	samples, err := readSamples(cluster, files)
	g.Expect(err).NotTo(HaveOccurred())
	needs := map[string][]string{}
	for _, s := range samples {
		for _, obj := range s.needs {
			needs[s.object.GetName()] = append(needs[s.object.GetName()], obj.GetName())
		}
	}
	g.Expect(needs).To(Equal(map[string][]string{
		"backup": {"login", "server", "database"}, "database": {"login", "server"}, "server": {"login"},
	}))
}

func TestRepeatsAreDroppedFromACopy(t *testing.T) {
	obj := &unstructured.Unstructured{}
	objects := []*unstructured.Unstructured{obj, obj}
	NewWithT(t).Expect([]any{distinct(objects), objects}).To(HaveExactElements(HaveLen(1), HaveEach(BeIdenticalTo(obj))))
}
