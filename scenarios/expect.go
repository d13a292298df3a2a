package scenarios

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	gomegamatchers "github.com/onsi/gomega/matchers"
	"github.com/onsi/gomega/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// Expect waits for rest, and then matches the live object that obj names. If obj is a list,
// it is filled using opts. Matchers from package matchers read the run's cluster with
// no need for In, and matchers.BeGone expects the object not to exist.
func Expect(obj runtime.Object, matcher types.GomegaMatcher, opts ...client.ListOption) Step {
	return matching("expect ", obj, matcher, opts, func(step *story.Step, holds check) {
		step.Timing, step.Do = story.Observes, holds
	})
}

// Until waits only until the object matches, and the write after it follows at once.
// If faults make a run skip that state, the run goes on from rest.
func Until(obj runtime.Object, matcher types.GomegaMatcher, opts ...client.ListOption) Step {
	return matching("wait for ", obj, matcher, opts, func(step *story.Step, holds check) {
		step.Timing, step.Ready = story.Awaits, holds
	})
}

// Verify waits for rest, and fails the check named expect if verify returns an error.
// It must not write.
func Verify(name string, verify func(context.Context, client.Client) error) Step {
	return fixedStep(story.Step{Name: name, Timing: story.Observes, Do: func(ctx context.Context, env story.Env) error {
		if err := verify(ctx, env.Client()); err != nil {
			return &story.Unmet{Message: err.Error()}
		}
		return nil
	}})
}

// ExpectError waits for rest, and expects that the latest reconcile of obj ended in
// an error that the matcher accepts.
func ExpectError(obj client.Object, matcher types.GomegaMatcher) Step {
	obj = story.Snapshot(obj)
	return newStep(func(scheme *runtime.Scheme) (story.Step, error) {
		t, err := story.NewTarget(obj, scheme)
		if err != nil || matcher == nil {
			return story.Step{}, cmp.Or(err, errNoMatcher)
		}
		do := func(_ context.Context, env story.Env) error {
			namespace, err := t.Namespace(env)
			if err != nil {
				return err
			}
			failures, err := env.Failing(client.ObjectKey{Namespace: namespace, Name: obj.GetName()})
			if err != nil {
				return err
			}
			err = &story.Unmet{Message: "its latest reconcile did not fail"}
			for _, failure := range failures {
				if err = match(matcher, failure); err == nil {
					break
				}
			}
			return err
		}
		return story.Step{Name: "expect an error for " + t.String(), Timing: story.Observes, Target: t.Key(), Do: do}, nil
	})
}

var errNoMatcher = errors.New("the matcher is nil")

type check = func(context.Context, story.Env) error

func matching(
	verb string, obj runtime.Object, matcher types.GomegaMatcher,
	opts []client.ListOption, place func(*story.Step, check),
) Step {
	obj = story.Snapshot(obj)
	return newStep(func(scheme *runtime.Scheme) (step story.Step, err error) {
		kind, err := story.KindOf(obj, scheme)
		if err != nil || matcher == nil {
			return step, cmp.Or(err, errNoMatcher)
		}
		var read func(context.Context, story.Env) (runtime.Object, error)
		switch o := obj.(type) {
		case client.Object:
			t, err := story.NewTarget(o, scheme)
			if err != nil {
				return step, err
			}
			step.Name, step.Target = verb+t.String(), t.Key()
			read = func(ctx context.Context, env story.Env) (runtime.Object, error) { return t.Get(ctx, env) }
		case client.ObjectList:
			step.Name = verb + kind.Kind
			read = func(ctx context.Context, env story.Env) (runtime.Object, error) {
				list, options := story.Snapshot(o), new(client.ListOptions).ApplyOptions(opts)
				if options.Namespace != "" {
					options.Namespace = story.Within(env, options.Namespace)
				}
				return list, env.Client().List(ctx, list, options)
			}
		default:
			return step, fmt.Errorf("%T is neither an object nor a list", obj)
		}
		secret := redact.IsSecret(schema.GroupKind{Group: kind.Group, Kind: strings.TrimSuffix(kind.Kind, "List")})
		place(&step, func(ctx context.Context, env story.Env) error {
			live, err := read(ctx, env)
			switch bound := bind(matcher, env.Client()); {
			case apierrors.IsNotFound(err) && bound && live != nil:
				if _, err := matcher.Match(live); apierrors.IsNotFound(err) {
					return &story.Unmet{Message: "it does not exist"}
				}
			case apierrors.IsNotFound(err):
				return matchAbsent(matcher, err)
			case err != nil:
				return err
			}
			if err = match(matcher, live); err != nil && secret && !isOurs(matcher) {
				return &story.Unmet{
					Message: fmt.Sprintf("%T does not match; its message is withheld, since it would show a Secret",
						matcher),
				}
			}
			return err
		})
		return step, nil
	})
}

// match returns nil if the matcher accepts actual, and otherwise an [*story.Unmet].
func match(matcher types.GomegaMatcher, actual any) error {
	ok, err := matcher.Match(actual)
	if err != nil {
		return &story.Unmet{Message: "the matcher failed: " + err.Error()}
	}
	if !ok {
		return &story.Unmet{Message: matcher.FailureMessage(actual)}
	}
	return nil
}

// matchAbsent hands the NotFound error only to a matcher that is about errors. Any other,
// such as a negated one, could accept it by accident.
func matchAbsent(matcher types.GomegaMatcher, notFound error) (err error) {
	err = &story.Unmet{Message: "it does not exist"}
	defer func() { _ = recover() }() // a matcher for objects may panic on an error
	if match(matcher, notFound) == nil && match(matcher, errors.New("another error")) != nil {
		return nil
	}
	return err
}

// bind points the matchers that read the cluster at this run's, also within Not, And and Or.
// It reports whether all of them do, so that none judges the object that it is given.
func bind(matcher types.GomegaMatcher, c client.Client) bool {
	bindAll := func(parts ...types.GomegaMatcher) bool {
		all := len(parts) > 0
		for _, part := range parts {
			all = part != nil && bind(part, c) && all
		}
		return all
	}
	switch m := matcher.(type) {
	case *gomegamatchers.NotMatcher:
		return bindAll(m.Matcher)
	case *gomegamatchers.AndMatcher:
		return bindAll(m.Matchers...)
	case *gomegamatchers.OrMatcher:
		return bindAll(m.Matchers...)
	}
	in := reflect.ValueOf(matcher).MethodByName("In")
	if !in.IsValid() || !isOurs(matcher) {
		return false
	}
	in.Call([]reflect.Value{reflect.ValueOf(c)})
	return true
}

// isOurs reports whether the matcher is from package matchers, whose messages hide Secret values.
func isOurs(matcher types.GomegaMatcher) bool {
	return strings.HasPrefix(reflect.Indirect(reflect.ValueOf(matcher)).Type().PkgPath(),
		"github.com/seatrial-dev/seatrial/")
}
