package conformance_test

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/internal/testutil/spy"
	"github.com/seatrial-dev/seatrial/keeper/claimer"
	"github.com/seatrial-dev/seatrial/keeper/conformance"
)

func ExampleClaimer() {
	t, end := spy.Example() // in a test, this is your *testing.T
	defer end()

	// The adapter names the functions to check. Here they are the keeper's own.
	adapter := conformance.ClaimerAdapter{Claim: claimer.Claimer[client.Object].Claim, Handler: claimer.Handler}
	fmt.Println(conformance.Claimer(context.Background(), fixtures.New(t, fixtures.Options{}).Client(), adapter))
	// Output: <nil>
}
