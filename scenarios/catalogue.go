package scenarios

import (
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A Case is one entry of the conformance catalogue.
type Case struct {
	Name string
	// Run fails the test if the controller does not conform. A case that does not apply logs why.
	Run func(T)
}

// Conform runs the [Scenario.Catalogue] as subtests.
func (s Scenario) Conform(t *testing.T, obj client.Object, updates ...Step) {
	t.Helper()
	for _, c := range s.Catalogue(obj, updates...) {
		t.Run(c.Name, func(t *testing.T) {
			t.Helper()
			c.Run(t)
		})
	}
}

// Catalogue returns the cases that any operator should pass, for a sample object and
// steps that update it. The scenario's own Steps come first in each, as prerequisites.
// The cases share runs, so they must not run at the same time. With Ginkgo:
//
//	for _, c := range scenario.Catalogue(obj) {
//		It(c.Name, func() { c.Run(GinkgoT()) })
//	}
func (s Scenario) Catalogue(obj client.Object, updates ...Step) []Case {
	c := &catalogue{base: s, object: snapshot(obj), updates: updates}
	if c.object != nil && !inDefault(c.object.GetNamespace()) && len(s.Steps) == 0 {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: obj.GetNamespace()}}
		if !slices.ContainsFunc(s.Cluster.Objects, func(o client.Object) bool { return o.GetName() == namespace.Name && o.GetNamespace() == "" }) {
			c.base.Steps = []Step{Create(namespace)}
		}
	}
	deletion := func(policy metav1.DeletionPropagation) func(T) {
		return func(t T) { t.Helper(); c.deletion(t, policy) }
	}
	return []Case{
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
	}
}

func inDefault(namespace string) bool { return namespace == "" || namespace == metav1.NamespaceDefault }

type catalogue struct {
	base    Scenario
	object  client.Object
	updates []Step
	// created explores the object's creation, and reference is its fault-free run. Several cases share them.
	created   *session
	reference search.Result
	// explorers holds those of all the cases so far.
	explorers []*search.Explorer
}

// with returns the scenario of the prerequisites and then the steps.
func (c *catalogue) with(steps ...Step) Scenario {
	s := c.base
	s.Steps = slices.Concat(s.Steps, steps)
	return s
}

func (c *catalogue) lifecycle() Scenario {
	return c.with(slices.Concat([]Step{Create(c.object)}, c.updates, []Step{Delete(c.object)})...)
}

func (c *catalogue) open(t T, s Scenario, exploring bool, edits ...func(*scheduler.Config)) *session {
	t.Helper()
	ses := s.open(t, exploring, edits...)
	if ses != nil {
		if c.explorers = append(c.explorers, ses.Explorer); c.created != nil {
			ses.Inherit(c.created.Explorer)
		}
	}
	return ses
}

// creation returns a session whose references create the object and rest twice more. If they
// fail it gives that verdict and returns nil, since nothing else can then be said.
func (c *catalogue) creation(t T) *session {
	t.Helper()
	if c.created == nil {
		if c.created = c.open(t, c.with(Create(c.object), Settle(), Settle()), false); c.created == nil {
			return nil
		}
		c.reference = c.created.Reference()
	} else {
		c.created.counted = c.created.Summary().Passed
	}
	if c.created.t = t; !c.reference.Passed() {
		c.created.settle(c.reference)
		return nil
	}
	return c.created
}

// once gives the verdict on one run of the steps.
func (c *catalogue) once(t T, refine search.Refinement, steps ...Step) {
	t.Helper()
	if ses := c.open(t, c.with(steps...), false); ses != nil {
		ses.settle(ses.Once(ses.search.Seed, refine))
	}
}

// against judges where the steps end by where the session's own do.
func (c *catalogue) against(ses *session, keep func(trace.Violation) bool, steps ...Step) search.Result {
	compiled, err := compile(c.with(steps...).Steps, ses.cfg.Cluster.Scheme)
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
			if obj := final[change.Key]; begun && e.Role == trace.Controller && change.Old == nil && obj != nil && madeBy(e) {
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

// violation makes a finding about the whole of a run.
func violation(run *trace.Run, check trace.Check, key trace.Key, message string) trace.Violation {
	return trace.Violation{Check: check, Key: key, Message: message, Entries: len(run.History)}
}
