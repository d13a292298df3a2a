package engine

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A Case is one entry of the conformance catalogue.
type Case struct {
	Name string
	// Run gives the verdict. Name is that of the test, under which replay files and accepted findings are kept.
	Run func(ctx context.Context, name string, caller Caller) Result
}

// Catalogue returns the cases that any operator should pass, for a sample object and steps that
// update it. The spec's own steps come first in each. The cases share runs, so they must not run at the same time.
func Catalogue(s Spec, obj client.Object, updates ...story.Draft) []Case {
	c := &catalogue{base: s, object: story.Snapshot(obj), updates: updates}
	if c.object != nil && !inDefault(c.object.GetNamespace()) && len(s.Steps) == 0 {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: obj.GetNamespace()}}
		if !slices.ContainsFunc(s.Cluster.Objects, func(o client.Object) bool { return o.GetName() == namespace.Name && o.GetNamespace() == "" }) {
			c.base.Steps = []story.Draft{story.Create(namespace)}
		}
	}
	deletion := func(policy metav1.DeletionPropagation) func() Result {
		return func() Result { return c.deletion(policy) }
	}
	var cases []Case
	for _, entry := range []struct {
		name string
		run  func() Result
	}{
		{"create", c.create},
		{"update", c.update},
		{"resync", c.resync},
		{"repair-deleted", c.repairDeleted},
		{"repair-edited", c.repairEdited},
		{"ownership", c.ownership},
		{"delete-background", deletion(metav1.DeletePropagationBackground)},
		{"delete-foreground", deletion(metav1.DeletePropagationForeground)},
		{"delete-orphan", deletion(metav1.DeletePropagationOrphan)},
		{"recreate", c.recreate},
		{"delete-namespace", c.namespaceDeletion},
		{"foreign-object", c.foreignObject},
		{"observed-generation", c.observedGeneration},
		{"backoff", c.backoff},
		{"faults", c.faults},
		{"rbac", c.rbac},
	} {
		cases = append(cases, Case{entry.name, func(ctx context.Context, name string, caller Caller) Result {
			c.ctx, c.base.Name, c.base.Caller = ctx, name, caller
			return entry.run()
		}})
	}
	return cases
}

func inDefault(namespace string) bool { return namespace == "" || namespace == metav1.NamespaceDefault }

type catalogue struct {
	// ctx is that of the case that is running.
	ctx     context.Context
	base    Spec
	object  client.Object
	updates []story.Draft
	// created explores the object's creation, and reference is its fault-free run. Several cases share them.
	created   *session
	reference search.Result
	// explorers holds those of all the cases so far.
	explorers []*search.Explorer
}

// with returns the scenario of the prerequisites and then the steps.
func (c *catalogue) with(steps ...story.Draft) Spec {
	s := c.base
	s.Steps = slices.Concat(s.Steps, steps)
	return s
}

func (c *catalogue) lifecycle() Spec {
	return c.with(slices.Concat([]story.Draft{story.Create(c.object)}, c.updates, []story.Draft{story.Delete(c.object)})...)
}

func (c *catalogue) open(s Spec) (*session, error) {
	ses, err := open(c.ctx, s)
	if err == nil {
		if c.explorers = append(c.explorers, ses.Explorer); c.created != nil {
			ses.Inherit(c.created.Explorer)
		}
	}
	return ses, err
}

// within gives the verdict of a new session.
func (c *catalogue) within(s Spec, judge func(*session) Result) Result {
	ses, err := c.open(s)
	if err != nil {
		return unjudged(err)
	}
	return judge(ses)
}

// afterCreation calls judge with a session whose references create the object and rest twice more.
// If those fail it gives that verdict instead, since nothing else can then be said.
func (c *catalogue) afterCreation(judge func(*session) Result) Result {
	var err error
	if c.created == nil {
		if c.created, err = c.open(c.with(story.Create(c.object), story.Settle(), story.Settle())); err == nil {
			c.reference = c.created.Reference()
		}
	} else {
		c.created.counted, c.created.remarks = c.created.Summary().Runs(), nil
		err = c.created.begin(c.ctx, c.base)
	}
	if err != nil {
		return unjudged(err)
	}
	if !c.reference.Passed() {
		if result := c.created.settle(c.reference); result.Status != Passed { // its findings may be accepted
			return result
		}
		c.created.remarks = nil
	}
	return judge(c.created)
}

// once gives the verdict on one run of the steps.
func (c *catalogue) once(refine search.Refinement, steps ...story.Draft) Result {
	return c.within(c.with(steps...), func(ses *session) Result { return ses.settle(ses.Once(ses.options.Seed, refine)) })
}

// against judges where the steps end by where the session's own do.
func (c *catalogue) against(ses *session, keep func(trace.Violation) bool, steps ...story.Draft) search.Result {
	compiled, err := story.Compile(c.with(steps...).Steps, ses.cfg.Cluster.Scheme)
	if err != nil {
		return search.Result{Err: err}
	}
	return ses.Against(compiled, func(_ *trace.Run, found []trace.Violation) []trace.Violation {
		// The steps differ, so the deletions may.
		return slices.DeleteFunc(found, func(v trace.Violation) bool { return v.Check == trace.NoWrongDelete || keep != nil && !keep(v) })
	})
}

// subject returns the key of the sample object in a run.
func (c *catalogue) subject(run *trace.Run) trace.Key {
	var key trace.Key
	for _, e := range run.History {
		for _, change := range e.Changes {
			if e.Role == trace.User && change.Old == nil && change.Key.Name == c.object.GetName() && change.Key.GroupKind() == e.Key.GroupKind() {
				key = change.Key
			}
		}
	}
	return key
}

// isSubject reports whether key is the sample object's, in whichever namespace a run put it.
func (c *catalogue) isSubject(key trace.Key) bool {
	subject := c.subject(c.reference.Run)
	return key.GroupKind() == subject.GroupKind() && key.Name == subject.Name
}

// children returns what the controller created for the sample object, as it stands at the end of the reference.
func (c *catalogue) children() []trace.Object {
	return c.childrenIn(c.reference.Run, func(*trace.Entry) bool { return true })
}

func (c *catalogue) childrenIn(run *trace.Run, madeBy func(*trace.Entry) bool) []trace.Object {
	found := map[trace.Key]client.Object{}
	final, begun := run.Rests[len(run.Rests)-1].Objects, false
	for _, e := range run.History {
		for _, change := range e.Changes {
			begun = begun || c.isSubject(change.Key)
			if obj := final[change.Key]; begun && e.Role == trace.Controller && change.Old == nil && obj != nil && change.Key.Cluster == "" && madeBy(e) {
				found[change.Key] = obj
			}
		}
	}
	var children []trace.Object
	for _, key := range slices.SortedFunc(maps.Keys(found), trace.Key.Compare) {
		children = append(children, trace.Object{Key: key, Object: found[key]})
	}
	return children
}

// harms holds what the catalogue's own findings under each check do.
var harms = map[trace.Check]trace.Harm{trace.NoLeaks: trace.Leaked, trace.Converges: trace.Stuck, trace.Finalizes: trace.Stuck, trace.Expect: trace.Stuck}

// violation makes a finding about the whole of a run.
func violation(run *trace.Run, check trace.Check, key trace.Key, message string) trace.Violation {
	return trace.Violation{Check: check, Key: key, Message: message, Entries: len(run.History), Harm: harms[check]}
}
