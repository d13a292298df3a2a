package inject

import (
	"context"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
)

// Options configure an injector. The zero value works.
type Options struct {
	// Scheme gives the groups of the custom Go types in rules. Without it such a
	// rule selects its kind in every group that is not built in.
	Scheme *runtime.Scheme
	// Record keeps every call for [Injector.Records].
	Record bool
	// OnFire is told of each rule that fires, before its fault acts, on the
	// caller's goroutine and with no lock held.
	OnFire func(ctx context.Context, call Call, rule *Rule)
}

// Injector applies rules to calls. It is safe for concurrent use.
type Injector struct {
	options Options
	closed  chan struct{}
	close   func()

	mu       sync.Mutex
	schemes  []*runtime.Scheme
	active   []*armed
	all      []*armed
	log      callLog
	answers  map[question]*answer
	problems []error

	goTypes sync.Map // of the objects of fake clientsets, to serve stale reads in
}

// New returns an injector with no rules. It starts nothing.
func New(o Options) *Injector {
	in := &Injector{options: o, closed: make(chan struct{}), schemes: []*runtime.Scheme{o.Scheme}}
	in.close = sync.OnceFunc(func() { close(in.closed) })
	return in
}

// Add puts rules in force, after those already there. If one is invalid, none is added.
func (in *Injector) Add(rules ...*Rule) error {
	for _, r := range rules {
		if err := r.Validate(); err != nil {
			return err
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, r := range rules {
		a := arm(r)
		for _, s := range in.schemes {
			a.target.resolve(s)
		}
		in.active, in.all = append(in.active, a), append(in.all, a)
	}
	return nil
}

// Remove takes the given rules out of force or, given none, all of them.
func (in *Injector) Remove(rules ...*Rule) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.active = slices.DeleteFunc(in.active, func(a *armed) bool {
		return len(rules) == 0 || slices.Contains(rules, a.Rule)
	})
	if !slices.ContainsFunc(in.active, func(a *armed) bool { return a.Fault.Kind == StaleRead }) {
		in.answers = nil
	}
}

// Close removes all rules, lets held and delayed calls go on, ends open watches,
// and drops writes that were to be stored later.
func (in *Injector) Close() {
	in.Remove()
	in.close()
}

// Spent reports whether no rule in force can fire again.
func (in *Injector) Spent() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return !slices.ContainsFunc(in.active, func(a *armed) bool { return !a.spent() })
}

// Fires counts a call against the rules, and reports whether one fires. Carrying the fault out is left
// to the caller. The rules must not select by content.
func (in *Injector) Fires(call Call) bool {
	return len(in.choose(context.Background(), &passage{call: call, injector: in}, false)) > 0
}

func (in *Injector) learn(s *runtime.Scheme) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !slices.Contains(in.schemes, s) {
		in.schemes = append(in.schemes, s)
	}
	for _, a := range in.active {
		a.target.resolve(s)
	}
}

// handle takes one call through the rules. unread, if not nil, is a body that
// would complete the call, and is decoded only if that comes to matter.
func (in *Injector) handle(ctx context.Context, call *Call, ex exchange, unread bodyGetter) error {
	in.mu.Lock()
	concerned := slices.ContainsFunc(in.active, func(a *armed) bool {
		return (a.mightSelect(call) || a.feedsStale(call)) &&
			(unread != nil && call.Name == "" || a.target.matchesPlace(call))
	})
	entry := in.record(call, unread)
	in.mu.Unlock()

	var err error
	if concerned && ctx.Value(exemptKey{}) == nil {
		if unread != nil {
			*call = call.withBody(unread)
		}
		err = in.inject(ctx, &passage{call: *call, exchange: ex, injector: in}, entry)
	} else {
		err = ex.send(ctx)
	}
	if entry != nil {
		in.mu.Lock()
		entry.Err, entry.InFlight = err, false
		in.mu.Unlock()
	}
	return err
}

func (in *Injector) inject(ctx context.Context, p *passage, entry *logEntry) error {
	in.mu.Lock()
	remembers := slices.ContainsFunc(in.active, func(a *armed) bool {
		return a.feedsStale(&p.call) && a.target.matchesPlace(&p.call)
	})
	in.mu.Unlock()

	faults := in.choose(ctx, p, false)
	if entry != nil && len(faults) > 0 {
		in.mu.Lock()
		entry.Fault = namesOf(faults)
		in.mu.Unlock()
	}
	if remembers && p.call.Verb&Write != 0 {
		in.remember(ctx, p)
	}
	err := p.run(ctx, faults)
	answered := len(faults) == 0 || kinds[faults[len(faults)-1].Kind].passes
	if remembers && p.call.Verb&Read != 0 && answered {
		in.remember(ctx, p)
	}
	return err
}

// choose counts the call against each rule that selects it, and returns the
// faults to apply: all that let the call go on, then the first that does not.
func (in *Injector) choose(ctx context.Context, p *passage, event bool) []Fault {
	var selected []*armed
	in.mu.Lock()
	for _, a := range in.active {
		if kinds[a.Fault.Kind].events == event && a.mightSelect(&p.call) && a.target.matchesPlace(&p.call) {
			selected = append(selected, a)
		}
	}
	in.mu.Unlock()
	selected = slices.DeleteFunc(selected, func(a *armed) bool {
		return !a.selectsContent(ctx, p) || a.Fault.Kind == StaleRead && !in.recall(p)
	})

	var fired, last []*armed
	in.mu.Lock()
	for _, a := range selected {
		switch {
		case !a.due():
		case kinds[a.Fault.Kind].passes:
			fired = append(fired, a)
		case last == nil:
			last = []*armed{a}
		}
	}
	fired = append(fired, last...)
	for _, a := range fired {
		a.fire()
	}
	in.mu.Unlock()

	faults := make([]Fault, len(fired))
	for i, a := range fired {
		faults[i] = a.Fault
		if in.options.OnFire != nil {
			in.options.OnFire(ctx, p.call, a.Rule)
		}
	}
	return faults
}

func namesOf(faults []Fault) string {
	names := make([]string, len(faults))
	for i, f := range faults {
		names[i] = f.Name()
	}
	return strings.Join(names, "+")
}
