package spy

import (
	"fmt"
	"slices"
)

// An ExampleT stands in for a test in an example, and prints what would fail it.
type ExampleT struct{ cleanups []func() }

// Example returns a test, and a function that ends it.
func Example() (t *ExampleT, end func()) {
	t = new(ExampleT)
	return t, func() {
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
	}
}

// Helper does nothing.
func (*ExampleT) Helper() {}

// Cleanup has f run at the end.
func (t *ExampleT) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

// Errorf prints a line.
func (*ExampleT) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

// Fatalf panics.
func (*ExampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
