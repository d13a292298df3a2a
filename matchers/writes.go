package matchers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// WriteMatcher is the matcher of [HaveWritten].
type WriteMatcher struct {
	base
	verbs       faults.Verb
	target      inject.Target
	subresource *string
	times       *int
	attempted   bool
}

// HaveWritten matches a *faults.Injector, or its Calls, with a write that took
// effect, even if its reply was lost. Verbs and obj select as in [faults.On].
// An injector with no rules serves as a recorder on any client.
func HaveWritten(verbs faults.Verb, obj runtime.Object) *WriteMatcher {
	target, mistake := inject.TargetOf(obj)
	if verbs&faults.Write == 0 {
		mistake = fmt.Errorf("%q is not a write", verbs)
	}
	m := &WriteMatcher{verbs: verbs, target: target}
	m.init("HaveWritten", m.describe, onWrites(func(writes []faults.Record) (bool, error) {
		count := len(slices.DeleteFunc(slices.Clone(writes), func(r faults.Record) bool { return !m.selects(r) }))
		return m.times == nil && count > 0 || m.times != nil && count == *m.times, mistake
	}))
	return m
}

// Subresource counts only writes to one subresource or, given "", to the main resource.
func (m *WriteMatcher) Subresource(name string) *WriteMatcher {
	m.subresource = &name
	return m
}

// Times wants exactly n such writes.
func (m *WriteMatcher) Times(n int) *WriteMatcher {
	m.times = &n
	return m
}

// Attempted also counts failed writes, dry runs and writes that have not returned.
func (m *WriteMatcher) Attempted() *WriteMatcher {
	m.attempted = true
	return m
}

func (m *WriteMatcher) selects(r faults.Record) bool {
	tookEffect := !r.DryRun && !r.InFlight && (r.Err == nil || strings.Contains(r.Fault, string(inject.Stored)))
	return r.Verb&m.verbs != 0 && m.target.Matches((*inject.Call)(&r.Call)) &&
		(m.subresource == nil || *m.subresource == r.Subresource) && (m.attempted || tookEffect)
}

func (m *WriteMatcher) describe() string {
	text := fmt.Sprintf("include %s %s", m.verbs, m.target)
	if m.subresource != nil {
		text = strings.TrimSpace(text + " " + *m.subresource)
	}
	if m.attempted {
		text += ", failed or not"
	}
	if m.times != nil {
		text += fmt.Sprintf(", with a count of %d", *m.times)
	}
	return text
}

// HaveWrites matches a *faults.Injector, or its Calls, whose writes are exactly
// these, in order, as they print: "update Widget default/w status", or with a
// fault "create Pod default/web- [timeout]". With none it says that nothing was
// written, or even tried.
func HaveWrites(writes ...string) types.GomegaMatcher {
	return newMatcher("HaveWrites", listing("be exactly", writes, "be none"),
		onWrites(func(made []faults.Record) (bool, error) {
			return slices.Equal(printRecords(made), writes), nil
		}))
}

func onWrites(check func([]faults.Record) (bool, error)) func(any) (verdict, error) {
	return func(actual any) (verdict, error) {
		if injector, ok := actual.(*faults.Injector); ok && injector != nil {
			actual = injector.Calls()
		}
		calls, ok := actual.([]faults.Record)
		if !ok {
			return verdict{}, fmt.Errorf("got %T, want a *faults.Injector that is not nil, or its Calls", actual)
		}
		writes := slices.DeleteFunc(slices.Clone(calls), func(r faults.Record) bool { return r.Verb&faults.Write == 0 })
		ok, err := check(writes)
		return verdict{ok, "the writes", listing("they are", printRecords(writes), "there are none")}, err
	}
}

func printRecords(records []faults.Record) []string {
	lines := make([]string, len(records))
	for i, r := range records {
		lines[i] = r.String()
	}
	return lines
}
