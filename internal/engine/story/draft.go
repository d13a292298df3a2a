package story

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// A Draft is one or more steps as they were written. It needs the cluster's scheme to become steps that can run.
type Draft struct {
	site  string
	build func(*runtime.Scheme) ([]Step, error)
}

// NewDraft makes the draft of one step, and notes the user's line that asked for it.
func NewDraft(build func(*runtime.Scheme) (Step, error)) Draft {
	return Group(func(scheme *runtime.Scheme) ([]Step, error) {
		step, err := build(scheme)
		return []Step{step}, err
	}).At(callsite.Here())
}

// Group makes the draft of several steps, which keep their own sites.
func Group(build func(*runtime.Scheme) ([]Step, error)) Draft { return Draft{callsite.Here(), build} }

// Fixed makes the draft of a step that needs no scheme.
func Fixed(step Step) Draft {
	return NewDraft(func(*runtime.Scheme) (Step, error) { return step, nil })
}

// At returns the draft as written at site.
func (d Draft) At(site string) Draft {
	if d.build == nil {
		return d
	}
	return Draft{site, func(scheme *runtime.Scheme) ([]Step, error) {
		steps, err := d.build(scheme)
		for i := range steps {
			steps[i].Site = site
		}
		return steps, err
	}}
}

// Compile turns drafts into steps. Its errors name the step and its site.
func Compile(drafts []Draft, scheme *runtime.Scheme) ([]Step, error) {
	var all []Step
	for _, d := range drafts {
		if d.build == nil {
			return nil, fmt.Errorf("step %d is empty", len(all)+1)
		}
		built, err := d.build(scheme)
		if err != nil {
			return nil, fmt.Errorf("step %d (%s): %w", len(all)+1, d.site, err)
		}
		all = append(all, built...)
	}
	return all, nil
}

// Settle waits for rest, and does nothing.
func Settle() Draft { return Fixed(Step{Name: "settle", Timing: Observes}) }

// AtRest waits for rest, and then acts on the run itself. A mistake that is not nil fails its compilation.
func AtRest(name string, mistake error, do func(Env) error) Draft {
	return NewDraft(func(*runtime.Scheme) (Step, error) {
		return Step{Name: name, Timing: Rested, Do: func(_ context.Context, env Env) error { return do(env) }}, mistake
	})
}

// Heal ends the scenario's own faults.
func Heal() Draft { return AtRest("heal", nil, Env.Heal) }

// Inject applies the rules to the controllers' calls.
func Inject(rules ...faults.Rule) Draft {
	specs, names := make([]*inject.Rule, len(rules)), make([]string, len(rules))
	var mistakes error
	if len(rules) == 0 {
		mistakes = errors.New("there is no rule to inject")
	}
	for i, rule := range rules {
		specs[i], names[i] = inject.Handle(rule).Rule(), rule.String()
		mistakes = errors.Join(mistakes, specs[i].Validate())
	}
	return AtRest("inject "+strings.Join(names, "; "), mistakes, func(env Env) error { return env.Inject(specs...) })
}
