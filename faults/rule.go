package faults

import (
	"time"

	"github.com/seatrial-dev/seatrial/internal/inject"
)

// Rule is a [Selector] with a fault. It never changes and holds no counts, so
// one rule can serve many tests. A malformed rule fails the test that adds it.
type Rule inject.Handle

// Optional returns the rule, excused from having to fire.
func (r Rule) Optional() Rule {
	return r.with(func(spec *inject.Rule) { spec.Optional = true })
}

// Stored returns the rule with the write carried out and only its reply lost.
// The caller's object stays as it was sent. It goes with Timeout, EtcdTimeout,
// DeadlineExceeded, ConnectionReset, ServerError and Error.
func (r Rule) Stored() Rule {
	return r.with(func(spec *inject.Rule) { spec.Fault.Outcome = inject.Stored })
}

// StoredAfter is like Stored, but the write lands d after the caller got its
// error, so that a read straight afterwards does not see it.
func (r Rule) StoredAfter(d time.Duration) Rule {
	return r.with(func(spec *inject.Rule) { spec.Fault.Outcome, spec.Fault.Delay = inject.StoredLater, d })
}

// String gives the rule as in "conflict on update Widget default/a status, 2 times".
func (r Rule) String() string {
	if r.spec() == nil {
		return "empty rule"
	}
	return r.spec().String()
}

func (r Rule) spec() *inject.Rule { return inject.Handle(r).Rule() }

func (r Rule) with(edit func(*inject.Rule)) Rule {
	if r.spec() == nil {
		return r
	}
	spec := *r.spec()
	edit(&spec)
	return Rule(inject.HandleOf(spec))
}

func specs(rules []Rule) []*inject.Rule {
	list := make([]*inject.Rule, len(rules))
	for i, r := range rules {
		list[i] = r.spec()
	}
	return list
}
