package inject

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// Rule says which calls get a fault, and when. It holds no counts and must not
// change once added, so one rule serves any number of injectors.
type Rule struct {
	Verbs Verb
	Target
	// Subresource is nil for any, and a pointer to "" for the main resource alone.
	Subresource *string
	// Labels must all be on the object, or be required by a collection's selector.
	Labels labels.Set
	// DryRun selects dry runs, and nothing else. Without it they are passed over.
	DryRun bool
	// Where holds predicates that must all be true.
	Where []func(Request) bool

	// Nth is the first selected call to get the fault, counted from 1. Without
	// Times, Every or For it is also the last.
	Nth int
	// Times bounds how often the rule fires.
	Times int
	// Every fires on each such selected call only.
	Every int
	// For ends the rule this long after it first fires.
	For time.Duration
	// Probability, if not zero, is the chance that a call gets the fault, drawn from Seed.
	Probability float64
	Seed        uint64

	Fault Fault
	// Optional excuses the rule from ever firing.
	Optional bool
	// Mistake is what went wrong while the rule was being built.
	Mistake error
}

// Handle carries a rule inside a public type, whose users cannot reach it.
type Handle struct{ rule *Rule }

// HandleOf returns a handle on a copy of r.
func HandleOf(r Rule) Handle { return Handle{&r} }

// Rule returns the rule, which is nil for the zero Handle.
func (h Handle) Rule() *Rule { return h.rule }

// Validate reports a rule that is malformed or could never fire.
func (r *Rule) Validate() error {
	if r == nil {
		return errors.New("fault rule is empty")
	}
	err := r.Mistake
	switch {
	case err != nil:
	case r.Nth < 0 || r.Times < 0 || r.Every < 0 || r.For < 0:
		err = errors.New("a count or a duration is negative")
	case !(r.Probability >= 0 && r.Probability <= 1):
		err = errors.New("the probability is not between 0 and 1")
	default:
		err = r.Fault.validate()
	}
	if err == nil && r.Verbs&r.Fault.Verbs() == 0 {
		err = fmt.Errorf("%s happens only on %s", r.Fault.Name(), r.Fault.Verbs()&Any)
	}
	if err != nil {
		return fmt.Errorf("fault rule %q: %w", r, err)
	}
	return nil
}

// String gives a rule as in "conflict on update Widget default/a status, 2 times".
func (r *Rule) String() string {
	text := words(r.Fault.Name(), "on", r.Verbs.String(), r.Target.String())
	if r.Subresource != nil {
		text = words(text, *r.Subresource)
	}
	for _, part := range []struct {
		set  bool
		text string
	}{
		{len(r.Labels) > 0, words("labelled", r.Labels.String())},
		{r.DryRun, "as a dry run"},
		{len(r.Where) > 0, "where a predicate holds"},
		{r.Nth > 0, fmt.Sprintf("at call %d", r.Nth)},
		{r.Every > 0, fmt.Sprintf("every %d calls", r.Every)},
		{r.Times == 1, "once"},
		{r.Times > 1, fmt.Sprintf("%d times", r.Times)},
		{r.For > 0, fmt.Sprintf("for %s", r.For)},
		{r.Probability > 0, fmt.Sprintf("with probability %g (seed %d)", r.Probability, r.Seed)},
	} {
		if part.set {
			text += ", " + part.text
		}
	}
	return text
}
