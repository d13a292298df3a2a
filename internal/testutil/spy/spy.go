// Package spy runs code that may fail a test, and returns what it said, for tests of failures.
package spy

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// T is the test that the code sees.
type T = testing.TB

// A Result is what the code told its test.
type Result struct {
	// Failure holds the messages of Errorf and Fatalf, and Log those of Logf.
	Failure, Log string
}

type recorder struct {
	testing.TB
	mu           sync.Mutex
	failure, log strings.Builder
	cleanups     []func()
}

// Run calls f with a test that records messages where t would fail, and then runs its cleanups.
func Run(t testing.TB, f func(T)) Result {
	r := &recorder{TB: t}
	var done sync.WaitGroup
	done.Go(func() { f(r) })
	done.Wait()
	for _, cleanup := range slices.Backward(r.cleanups) {
		done.Go(cleanup)
		done.Wait()
	}
	return Result{r.failure.String(), r.log.String()}
}

func (r *recorder) write(to *strings.Builder, format string, args []any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(to, format+"\n", args...)
}

func (r *recorder) Logf(format string, args ...any)   { r.write(&r.log, format, args) }
func (r *recorder) Errorf(format string, args ...any) { r.write(&r.failure, format, args) }
func (r *recorder) Cleanup(f func())                  { r.cleanups = append(r.cleanups, f) }

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}
