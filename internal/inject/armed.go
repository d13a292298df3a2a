package inject

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// armed is a rule in one injector. The injector's mutex guards its counts and target.
type armed struct {
	*Rule
	target      Target // the rule's, resolved against a scheme
	verbs       Verb
	random      *rand.Rand
	seen, fired int
	firstFired  time.Time
}

func arm(r *Rule) *armed {
	a := &armed{Rule: r, target: r.Target, verbs: r.Verbs & r.Fault.Verbs()}
	if r.Probability > 0 {
		a.random = rand.New(rand.NewPCG(r.Seed, 0))
	}
	return a
}

// mightSelect is the part of selection that costs next to nothing.
func (a *armed) mightSelect(c *Call) bool {
	return a.verbs&c.Verb != 0 && !a.spent() && a.target.matchesKind(c) &&
		(a.Subresource == nil || *a.Subresource == c.Subresource) &&
		(a.DryRun == c.DryRun || c.DryRun && len(a.Where) > 0)
}

// selectsContent is the part that reads objects and runs the user's code, so
// it runs with no lock held.
func (a *armed) selectsContent(ctx context.Context, p *passage) bool {
	if len(a.Labels) > 0 && !p.hasLabels(ctx, a.Labels) {
		return false
	}
	if len(a.Where) == 0 {
		return true
	}
	request := p.request()
	if !a.holds(request) {
		return false
	}
	if !request.DryRun || a.DryRun {
		return true
	}
	// Predicates ask for a dry run if they would turn down the same call made in earnest.
	request.DryRun = false
	return !a.holds(request)
}

func (a *armed) holds(request Request) bool {
	return !slices.ContainsFunc(a.Where, func(holds func(Request) bool) bool { return !holds(request) })
}

func (a *armed) spent() bool {
	return a.Times > 0 && a.fired >= a.Times ||
		a.Nth > 0 && a.Times == 0 && a.Every == 0 && a.For == 0 && a.seen >= a.Nth ||
		a.For > 0 && a.fired > 0 && time.Since(a.firstFired) >= a.For
}

// due counts a selected call, and reports whether the rule wants to fire on it.
func (a *armed) due() bool {
	if a.spent() {
		return false
	}
	a.seen++
	if a.seen < a.Nth || a.Every > 0 && (a.seen-a.Nth)%a.Every != 0 {
		return false
	}
	return a.random == nil || a.random.Float64() < a.Probability
}

func (a *armed) fire() {
	if a.fired++; a.fired == 1 {
		a.firstFired = time.Now()
	}
}

// hasLabels looks at the selector of a collection, the object being sent, or
// else the stored one.
func (p *passage) hasLabels(ctx context.Context, want labels.Set) bool {
	req := p.request()
	if req.Object == nil && p.call.Verb&collectionVerbs != 0 {
		selector, err := labels.Parse(req.LabelSelector)
		if err != nil {
			return false
		}
		for key, value := range want {
			if required, ok := selector.RequiresExactMatch(key); !ok || required != value {
				return false
			}
		}
		return true
	}
	var have labels.Set
	if req.Object == nil || p.call.Verb == Apply || p.call.Subresource != "" {
		if stored, err := p.exchange.read(ctx); err == nil {
			have = stored.GetLabels()
		}
	}
	if req.Object != nil {
		have = labels.Merge(have, req.Object.GetLabels())
	}
	return labels.SelectorFromValidatedSet(want).Matches(have)
}
