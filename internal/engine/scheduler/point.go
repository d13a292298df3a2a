package scheduler

import (
	"cmp"
	"context"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// pointFaults leave out the late write: how long another system may take is not ours to say.
var pointFaults = []trace.Move{trace.ServerError, trace.Timeout, trace.LostReply, trace.CrashAfter, trace.LateReply}

// point is the gate of the user's fakes of outside systems.
func (in *instance) point(ctx context.Context, call inject.Call, do func() error) error {
	r, p := in.run, in.passOf(ctx)
	e := &trace.Entry{
		Verb: call.Verb.String(), Key: trace.Key{Kind: call.Kind, Name: call.Name}, Callers: callsite.Callers(),
	}
	a := in.callAction(p, trace.ClassCall, e)
	a.call, a.faults = call, pointFaults
	move, err := r.agenda.park(ctx, a)
	if err != nil {
		return err
	}
	ctx = withCause(ctx, e, p)
	if fault, ok := replies[move]; ok {
		err = fault.Do(ctx, call, do)
	} else if injector := r.scripted.rules(); injector != nil {
		err = injector.Do(ctx, call, do)
	} else {
		err = do()
	}
	if err != nil {
		r.locked(func() { e.Failure = err.Error() })
	}
	return cmp.Or(in.afterCall(ctx, a, move), err)
}
