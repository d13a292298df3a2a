//go:build kind

package bugs

import (
	"testing"

	_ "github.com/seatrial-dev/seatrial/fixtures/kind"
)

func TestBugsAreConfirmedOnKind(t *testing.T) {
	confirm(t, "kind", []string{
		"crossplane#6260", "cert-manager#4956", "clickhouse-operator#2056", "kubermatic#6759", "antrea#7958",
	})
}
