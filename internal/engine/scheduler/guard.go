package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// guard calls the user's code, and hands done its error, even if it panics or ends its goroutine.
func guard(f func() error, done func(error)) {
	err := errors.New("its goroutine ended, as after t.Fatal or a failed assertion")
	defer func() {
		if value := recover(); value != nil {
			err = &panicError{value: value, callers: callsite.Callers()}
		}
		done(err)
	}()
	growStack()
	err = f()
}

// growStack gives a young goroutine the stack that a request needs, while there is little to copy.
// Growing by halves in the depths of a request costs a tenth of a run.
//
//go:noinline
func growStack() {
	var frame [16 << 10]byte
	runtime.KeepAlive(&frame)
}

// consult calls the user's code for the scheduler and waits for it. The code must not reach a gate.
func (c *common) consult(f func() error) (err error) {
	result := make(chan error, 1)
	c.unlocked(func() {
		go guard(f, func(err error) { result <- err })
		err = <-result
	})
	return err
}

type panicError struct {
	value   any
	callers []callsite.Frame
}

func (p *panicError) Error() string {
	return fmt.Sprintf("panic at %s: %v", cmp.Or(callsite.Innermost(p.callers), "an unknown line"), p.value)
}

// panicked ends the run. Panics are told apart by their function, so that accepting one does not hide another.
func (rc *recorder) panicked(key trace.Key, err error) {
	v := rc.violate(trace.NoPanic, key, "%v", err)
	if p, ok := errors.AsType[*panicError](err); ok && len(p.callers) > 0 {
		v.Rule = "a panic in " + p.callers[0].Function
	}
}
