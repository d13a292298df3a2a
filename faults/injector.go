package faults

import (
	"slices"

	"github.com/seatrial-dev/seatrial/internal/inject"
)

// T is the part of a test that an injector needs. *testing.T and GinkgoT() satisfy it.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Injector applies rules to the calls that go through its adapters, and records
// them. All adapters of one injector share its rules and their counts. It is
// safe for concurrent use.
type Injector struct {
	t    T
	core *inject.Injector
}

// New returns an injector with the given rules in force. When the test ends it
// releases held calls, and fails the test if a rule that is not optional never fired.
func New(t T, rules ...Rule) *Injector {
	t.Helper()
	in := &Injector{t: t, core: inject.New(inject.Options{Record: true})}
	t.Cleanup(func() {
		t.Helper()
		in.core.Close()
		if err := in.core.Verify(); err != nil {
			t.Errorf("seatrial: %v", err)
		}
	})
	in.Add(rules...)
	return in
}

// Add puts more rules in force. They count calls from now on.
func (in *Injector) Add(rules ...Rule) {
	in.t.Helper()
	if err := in.core.Add(specs(rules)...); err != nil {
		in.t.Fatalf("seatrial: %v", err)
	}
}

// Heal takes the given rules out of force or, given none, all of them. A healed
// rule must still have fired.
func (in *Injector) Heal(rules ...Rule) { in.core.Remove(specs(rules)...) }

// Fired tells how often a rule has fired.
func (in *Injector) Fired(rule Rule) int { return in.core.Fired(rule.spec()) }

// Calls returns every call so far in the order that they started, along with
// each watch event that got a fault.
func (in *Injector) Calls() []Record {
	var calls []Record
	for _, r := range in.core.Records() {
		calls = append(calls, Record{Call(r.Call), r.Fault, r.Err, r.InFlight})
	}
	return calls
}

// Injections returns those of [Injector.Calls] that got a fault.
func (in *Injector) Injections() []Record {
	return slices.DeleteFunc(in.Calls(), func(r Record) bool { return r.Fault == "" })
}

// ClearCalls forgets the calls so far, such as those of a test's setup. Rules keep their counts.
func (in *Injector) ClearCalls() { in.core.ClearRecords() }
