package engine

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// A Case is one entry of the conformance catalogue.
type Case struct {
	Name string
	// Run gives the verdict. Name is that of the test, under which replay files and accepted findings are kept.
	Run func(ctx context.Context, name string, caller Caller) Result
}

// Catalogue returns the cases that any operator should pass, for a sample object and steps that update it. The
// spec's own steps come first in each. The cases share runs, so they may run at the same time only if the spec's
// pool lets runs overlap.
func Catalogue(s Spec, obj client.Object, updates ...story.Draft) []Case {
	c := &catalogue{base: s, object: story.Snapshot(obj), updates: updates, shared: &sharedRuns{}}
	if c.object != nil && !inDefault(c.object.GetNamespace()) && len(s.Steps) == 0 {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: obj.GetNamespace()}}
		if !slices.ContainsFunc(s.Cluster.Objects, func(o client.Object) bool {
			return o.GetName() == namespace.Name && o.GetNamespace() == ""
		}) {
			c.base.Steps = []story.Draft{story.Create(namespace)}
		}
	}
	var cases []Case
	add := func(name string, run func(*catalogue) Result) {
		cases = append(cases, Case{name, func(ctx context.Context, name string, caller Caller) Result {
			c := c
			if c.overlaps() {
				c = new(*c)
			}
			c.ctx, c.base.Name, c.base.Caller = ctx, name, caller
			return run(c)
		}})
	}
	add("create", (*catalogue).create)
	add("resync", (*catalogue).resync)
	add("ownership", (*catalogue).ownership)
	for _, named := range storyCases {
		add(string(named.kind), func(c *catalogue) Result { return c.stories(named.none, true, named.kind) })
	}
	add("derived", (*catalogue).derived)
	add("faults", (*catalogue).faults)
	if s.Earlier != nil {
		add("upgrade", (*catalogue).upgrade)
	}
	add("rbac", (*catalogue).rbac)
	return cases
}

// storyCases are the kinds of derived story that are cases of their own, with why there may be no such story.
var storyCases = []struct {
	kind trace.StoryKind
	none string
}{
	{trace.StoryUpdate, "no update was given"},
	{trace.StoryChildDeleted, "the controller creates no children"},
	{trace.StoryChildEdited, "no child has a field that is worth editing"},
	{trace.StoryDeleteBackground, ""},
	{trace.StoryDeleteForeground, ""},
	{trace.StoryDeleteOrphan, ""},
	{trace.StoryRecreate, ""},
	{trace.StoryDeleteNamespace, "the object is not namespaced"},
	{trace.StoryForeignObject, "no child has a fixed name that someone else could take"},
	{trace.StoryGeneration, "the status has no observedGeneration"},
	{trace.StoryBackoff, ""},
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
	// shared is what cases have in common where they overlap, and so each have a catalogue of their own.
	shared *sharedRuns
}

// sharedRuns holds the runs of the creation, with Pods and without, and those of the object's whole life.
type sharedRuns struct{ withPods, withoutPods, life search.SharedRuns }

func (c *catalogue) overlaps() bool { return c.base.Pool.Size() > 1 }

// with returns the scenario of the prerequisites and then the steps.
func (c *catalogue) with(steps ...story.Draft) Spec {
	s := c.base
	s.Steps, s.given = slices.Concat(s.Steps, steps), len(s.Steps)
	return s
}

func (c *catalogue) lifecycle() Spec {
	steps := slices.Concat([]story.Draft{story.Create(c.object)}, c.updates, []story.Draft{story.Delete(c.object)})
	spec := c.with(steps...)
	spec.shared = &c.shared.life
	return spec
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

// afterCreation calls judge with a session whose references create the object and rest twice more.
// If those fail it gives that verdict instead, since nothing else can then be said.
func (c *catalogue) afterCreation(judge func(*session) Result) Result {
	var err error
	if c.created == nil {
		err = c.playCreation()
	} else {
		c.created.counted, c.created.remarks = c.created.Summary().Runs(), nil
		err = c.created.begin(c.ctx, c.base)
	}
	if err != nil {
		return unjudged(err)
	}
	if c.followsSchedule() {
		return inapplicable(neverRests)
	}
	if !c.reference.Passed() {
		if result := c.created.settle(c.reference); result.Status != Passed { // its findings may be accepted
			return result
		}
		c.created.remarks = nil
	}
	return judge(c.created)
}

// playCreation makes the runs that the cases share. Many operators call into their Pods once those are ready,
// and no program runs in a Pod here. All cases then do without Pods, so that they judge what comes before.
func (c *catalogue) playCreation() error {
	spec := c.with(story.Create(c.object), story.Settle(), story.Settle())
	spec.later, spec.shared = c.updates, &c.shared.withPods
	if c.base.caveat != "" {
		spec.shared = &c.shared.withoutPods
	}
	created, err := c.open(spec)
	if err != nil {
		return err
	}
	c.reference = created.Reference()
	cluster := &c.base.Cluster
	if !errors.Is(c.reference.Err, trace.ErrOutside) || !cluster.Workloads && !cluster.JobsSucceed {
		if c.created = created; c.overlaps() { // the cases that judge these runs count them
			created.counted = created.Summary().Runs()
		}
		return nil
	}
	cluster.Workloads, cluster.JobsSucceed = false, false
	c.base.caveat = "no Pod is started, and what the operator does once its Pods are ready is not checked, " +
		"because it then calls a system that is not part of the test"
	return c.playCreation()
}

const neverRests = "the sample has a schedule, so the operator rightly never rests. " +
	"Test it with a scenario that has a short horizon, and advances the clock"

// scheduleField fits the paths at which APIs keep a schedule.
var scheduleField = regexp.MustCompile(`(?i)^spec\..*(schedules?|cron(tab|spec|expression)?)$`)

// followsSchedule reports whether the creation never ends because of a timer that the sample asks for.
func (c *catalogue) followsSchedule() bool {
	run := c.reference.Run
	return run != nil && run.Violation != nil && run.Violation.Timed &&
		slices.ContainsFunc(slices.Collect(maps.Keys(leaves.Of(c.object, nil))), scheduleField.MatchString)
}

// subject returns the key of the sample object in a run.
func (c *catalogue) subject(run *trace.Run) trace.Key {
	var key trace.Key
	for _, e := range run.History {
		for _, change := range e.Changes {
			if e.Role == trace.User && change.Old == nil && change.Key.Name == c.object.GetName() &&
				change.Key.GroupKind() == e.Key.GroupKind() {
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

// violation makes a finding about the whole of a run.
func violation(run *trace.Run, check trace.Check, harm trace.Harm, key trace.Key, message string) trace.Violation {
	return trace.Violation{Check: check, Key: key, Message: message, Entries: len(run.History), Harm: harm}
}
