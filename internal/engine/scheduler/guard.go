package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
)

// guard calls the user's code, and hands done its error, even if it panics or ends its goroutine.
func guard(f func() error, done func(error)) {
	err := errors.New("its goroutine ended, as after t.Fatal or a failed assertion")
	defer func() {
		if value := recover(); value != nil {
			err = &panicError{value: value, site: callsite.Here()}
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
	value any
	site  string
}

func (p *panicError) Error() string {
	return fmt.Sprintf("panic at %s: %v", cmp.Or(p.site, "an unknown line"), p.value)
}
