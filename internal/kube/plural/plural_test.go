package plural_test

import (
	"testing"

	"github.com/seatrial-dev/seatrial/internal/kube/plural"
)

func TestCount(t *testing.T) {
	for noun, want := range map[string]string{
		"Secret": "Secrets", "Sandbox": "Sandboxes", "Ingress": "Ingresses", "Elasticsearch": "Elasticsearches",
		"Mesh": "Meshes", "NetworkPolicy": "NetworkPolicies", "Gateway": "Gateways", "CRD": "CRDs",
		"Endpoints": "Endpoints objects", "Redis": "Redis objects", "distinct history": "distinct histories",
	} {
		for n, want := range []string{"0 " + want, "1 " + noun, "2 " + want} {
			if got := plural.Count(n, noun); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}
