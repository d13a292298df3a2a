package faults

import (
	"context"

	"github.com/seatrial-dev/seatrial/internal/inject"
)

// Point marks a call in the fake of an outside system, such as a cloud API or a
// database. The operation says what is done and the subject to what; do does it.
//
// Under [Injector.Context], rules made with [At] can fail the call, lose its
// reply or hold it. In a scenario the scheduler interleaves it and fails it as
// it does API calls. With any other context Point just calls do.
//
// When Point returns an error, do may have run, may not have, or (with
// [Rule.StoredAfter]) may run later on another goroutine. So do must take the
// fake's lock itself, and its results must be read only if the error is nil.
func Point(ctx context.Context, operation, subject string, do func() error) error {
	return inject.Point(ctx, operation, subject, do)
}

// Context returns a context under which each [Point] goes through the injector.
func (in *Injector) Context(ctx context.Context) context.Context {
	return inject.WithInterceptor(ctx, in.core.Do)
}
