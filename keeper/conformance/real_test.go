//go:build real

package conformance_test

import (
	"testing"

	"github.com/seatrial-dev/seatrial/fixtures"
	_ "github.com/seatrial-dev/seatrial/fixtures/envtest"
)

func TestReal(t *testing.T) {
	checkKeeper(t, fixtures.New(t, fixtures.Options{Backend: "envtest"}).Client())
}
