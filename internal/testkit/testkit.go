// Package testkit helps to test code that itself fails tests.
package testkit

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// T is a test whose failures are kept, and fail nothing.
type T struct {
	failures []string
	cleanups []func()
}

// Failure runs body as a test, cleanups included, and returns its failure
// messages, one after another. It returns "" if the test passed.
func Failure(body func(*T)) string {
	t := new(T)
	run(func() { body(t) })
	for _, cleanup := range slices.Backward(t.cleanups) {
		run(cleanup)
	}
	return strings.Join(t.failures, "\n")
}

// run gives f a goroutine of its own for Fatalf to end.
func run(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

// Name gives a fixed name.
func (*T) Name() string { return "Test" }

// Helper does nothing.
func (*T) Helper() {}

// Logf drops its message.
func (*T) Logf(string, ...any) {}

// Failed reports whether anything has failed so far.
func (t *T) Failed() bool { return len(t.failures) > 0 }

// Cleanup has f run when the test ends.
func (t *T) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

// Errorf keeps a failure.
func (t *T) Errorf(format string, args ...any) {
	t.failures = append(t.failures, fmt.Sprintf(format, args...))
}

// Fatalf keeps a failure and ends the test.
func (t *T) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}
