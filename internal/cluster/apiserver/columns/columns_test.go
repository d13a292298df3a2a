package columns_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/columns"
)

func TestEveryKindHasACellForEachColumn(t *testing.T) {
	for _, resource := range catalog.Builtin().Resources() {
		printer := columns.For(resource)
		NewWithT(t).Expect(printer.Cells(resource.New())).To(HaveLen(len(printer.Definitions())), resource.Kind.String())
	}
}
