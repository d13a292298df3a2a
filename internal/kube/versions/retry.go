package versions

import (
	"context"

	"k8s.io/client-go/util/retry"
)

// RetryHidesDeadlines is set where RetryOnConflict and OnError of client-go take a deadline
// for the end of their own wait, and return nil. client-go 0.37 has mended that.
var RetryHidesDeadlines = retry.RetryOnConflict(retry.DefaultRetry, func() error {
	return context.DeadlineExceeded
}) == nil
