package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr/funcr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/seatrial-dev/seatrial/faults"
)

// verbosity stops short of the levels at which client-go itself logs requests
// and their bodies.
const verbosity = 5

// Failure is a pitfall that an implementation has, or could not be cleared of.
type Failure struct {
	// Pitfall is a name such as "concurrent-edit".
	Pitfall string
	// Rule gives the trigger and the right outcome.
	Rule string
	// Seen is what happened instead.
	Seen []string
}

func (f *Failure) Error() string {
	return fmt.Sprintf("pitfall %s (%s): %s", f.Pitfall, f.Rule, strings.Join(f.Seen, "; "))
}

// pitfall is one check of a suite whose trials are of type T.
type pitfall[T any] struct {
	name, rule string
	check      func(T)
}

func run[T any](ctx context.Context, c client.Client, pitfalls []pitfall[T], skip []string, wrap func(*trial) T) error {
	for _, name := range skip {
		if !slices.ContainsFunc(pitfalls, func(p pitfall[T]) bool { return p.name == name }) {
			return fmt.Errorf("conformance: the suite has no pitfall %q to skip", name)
		}
	}
	var errs []error
	for _, p := range pitfalls {
		if err := ctx.Err(); err != nil {
			return errors.Join(append(errs, err)...)
		}
		if slices.Contains(skip, p.name) {
			continue
		}
		t := &trial{admin: c}
		t.ctx = log.IntoContext(ctx,
			funcr.New(func(_, line string) { t.output(line) }, funcr.Options{Verbosity: verbosity}))
		t.guard(func() {
			t.namespace = t.newNamespace()
			t.faults = faults.New(t)
			t.client = t.faults.Client(c)
			p.check(wrap(t))
		})
		for _, cleanup := range slices.Backward(t.cleanups) {
			t.guard(cleanup)
		}
		if len(t.seen) > 0 {
			errs = append(errs, &Failure{p.name, p.rule, t.seen})
		}
	}
	return errors.Join(errs...)
}

// trial is one check under way. It is a faults.T, so a trigger that never fires
// fails the check.
type trial struct {
	ctx       context.Context
	admin     client.Client // gets no faults
	client    client.Client // the implementation's
	faults    *faults.Injector
	namespace string
	cleanups  []func()

	mu      sync.Mutex
	seen    []string
	outputs []string // logs and events
}

type abort struct{}

func (t *trial) Helper() {}

func (t *trial) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

func (t *trial) Errorf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen = append(t.seen, fmt.Sprintf(format, args...))
}

func (t *trial) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	panic(abort{})
}

func (t *trial) guard(f func()) {
	defer func() {
		if r := recover(); r != nil && r != (abort{}) {
			t.Errorf("panic: %v", r)
		}
	}()
	f()
}

func (t *trial) must(err error) {
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// expect notes the complaint unless ok.
func (t *trial) expect(ok bool, complaint string, args ...any) {
	if !ok {
		t.Errorf(complaint, args...)
	}
}

func (t *trial) output(line string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outputs = append(t.outputs, line)
}

// during runs f with rules in force.
func (t *trial) during(f func(), rules ...faults.Rule) {
	t.faults.Add(rules...)
	defer t.faults.Heal(rules...)
	f()
}

// meanwhile is a rule that lets someone else act just before the first real call
// with one of the verbs on obj.
func (t *trial) meanwhile(verbs faults.Verb, obj client.Object, act func()) faults.Rule {
	return faults.On(verbs, obj).Nth(1).Before(func(context.Context, faults.Request) { t.guard(act) })
}

// writes runs f and returns the real writes that the implementation made.
func (t *trial) writes(f func()) []faults.Record {
	t.faults.ClearCalls()
	f()
	return slices.DeleteFunc(t.faults.Calls(), func(r faults.Record) bool { return r.Verb&faults.Write == 0 || r.DryRun })
}

func (t *trial) expectNoWrite(when string, f func()) {
	writes := t.writes(f)
	t.expect(len(writes) == 0, "%s, it wrote: %v", when, writes)
}

// expectRefusal wants f to fail without writing.
func (t *trial) expectRefusal(what string, f func() error) {
	t.expectNoWrite("given "+what, func() { t.expect(f() != nil, "it accepted %s", what) })
}
