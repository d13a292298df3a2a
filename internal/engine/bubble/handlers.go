package bubble

import (
	"context"
	"reflect"
	"runtime"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// wrapHandlers makes apimachinery's handlers of errors and panics aware of runs. For every other
// goroutine they behave as before. It is called before each run, since a test may have replaced them.
func wrapHandlers() {
	for i, handle := range utilruntime.ErrorHandlers {
		if wrapped := silentInRuns(handle); !sameCode(handle, wrapped) {
			Replace(&utilruntime.ErrorHandlers[i], wrapped)
		}
	}
	if len(utilruntime.PanicHandlers) == 0 {
		utilruntime.PanicHandlers = append(utilruntime.PanicHandlers, func(context.Context, any) {})
	}
	handle := utilruntime.PanicHandlers[0]
	if wrapped := catchingInRuns(handle); !sameCode(handle, wrapped) {
		Replace(&utilruntime.PanicHandlers[0], wrapped)
	}
}

// silentInRuns is needed because the stock back-off compares the virtual clock with the real one,
// and can sleep for decades.
//
//go:noinline
func silentInRuns(handle utilruntime.ErrorHandler) utilruntime.ErrorHandler {
	return func(ctx context.Context, err error, message string, details ...any) {
		if _, lingering := realLabels.Load(ownLabels()); !lingering && current() == nil {
			handle(ctx, err, message, details...)
		}
	}
}

//go:noinline
func catchingInRuns(handle func(context.Context, any)) func(context.Context, any) {
	return func(ctx context.Context, value any) {
		if b := current(); b != nil {
			b.opts.OnPanic(value)
			runtime.Goexit() // returning would panic again and end the process
		}
		handle(ctx, value)
	}
}

// sameCode reports whether two functions come from one literal, provided that it was not inlined.
func sameCode[F any](a, b F) bool {
	return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
}

// Replace writes to a library's variable that no lock guards, while a parallel test may be reading it.
// The old and the new value must do the same for such a reader. The write is hidden from the race detector.
//
//go:norace
//go:noinline
func Replace[T any](variable *T, value T) { *variable = value }
