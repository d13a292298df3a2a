package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// A Key identifies an object, or with no Name a collection.
type Key struct {
	Group, Kind, Namespace, Name string
	// Cluster names a further cluster. It is empty for the first.
	Cluster string
}

// OutsideKind is the kind under which the state of other systems is compared.
const OutsideKind = "Outside"

// KeyOf returns the key of an object of the given kind.
func KeyOf(kind schema.GroupKind, obj client.Object) Key {
	return Key{Group: kind.Group, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// GroupKind returns the key's kind.
func (k Key) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

// In returns the key of the same object in the named cluster.
func (k Key) In(cluster string) Key {
	k.Cluster = cluster
	return k
}

// InCluster returns the words that follow the name of something in a further cluster, or "" for the first cluster.
func InCluster(cluster string) string {
	if cluster == "" {
		return ""
	}
	return " in cluster " + cluster
}

func (k Key) String() string {
	switch {
	case k.Cluster != "":
		return k.In("").String() + InCluster(k.Cluster)
	case k.Name == "" && k.Namespace == "":
		return k.Kind
	case k.Name == "":
		return k.Kind + " in " + k.Namespace
	case k.Namespace == "":
		return k.Kind + " " + k.Name
	}
	return k.Kind + " " + k.Namespace + "/" + k.Name
}

// Compare orders keys by kind, namespace, name and cluster.
func (k Key) Compare(o Key) int {
	return cmp.Or(cmp.Compare(k.Kind, o.Kind), cmp.Compare(k.Group, o.Group),
		cmp.Compare(k.Namespace, o.Namespace), cmp.Compare(k.Name, o.Name), cmp.Compare(k.Cluster, o.Cluster))
}

// IsState reports whether objects of this kind count as state. Events and Leases do not.
func (k Key) IsState() bool {
	switch k.Kind {
	case "Event":
		return k.Group != "" && k.Group != "events.k8s.io"
	case "Lease":
		return k.Group != "coordination.k8s.io"
	}
	return true
}

// An Object is one stored version of an object. It is shared and never modified.
type Object struct {
	Key Key
	client.Object
}

// A Change is one stored write. Old is nil for a creation and New for a removal.
type Change struct {
	Key      Key
	Old, New client.Object
}

// Diffs returns the fields that the write changed.
func (c Change) Diffs() []leaves.Difference {
	return leaves.Diff(leaves.Of(c.Old, nil), leaves.Of(c.New, nil))
}

// A Pass is one call of a reconciler.
type Pass struct {
	Controller string
	Request    types.NamespacedName
	// Subject is the object being reconciled: the first that the pass read under
	// the request's name. Its Object is nil if that was not found.
	Subject Object
	// Err is what the reconciler returned.
	Err error
	// Refused is a write that the server refused for good, and that the pass did not make up for.
	// If the reconciler returned no error, Err is that refusal.
	Refused *Entry
	// Polled is set if only a timer asked for the pass, and Requeue is the timer that it asked for.
	Polled  bool
	Requeue time.Duration
	// Done is false for a pass that a crash or the end of the run cut short.
	Done bool
}

// KeepsFailing says that the pass's error lasts.
func (p *Pass) KeepsFailing() string {
	return fmt.Sprintf("%s keeps failing to reconcile %s: %v", p.Controller, p.Request, p.Err)
}

// A Role says who acted.
type Role int

// The roles.
const (
	User Role = iota
	Controller
	Builtin
	Cache
	Harness
)

// An Entry is one line of a run's history.
type Entry struct {
	Role Role
	// Actor names the controller, process or built-in controller that acted.
	Actor string
	// Pass is the reconcile that the entry belongs to, if any.
	Pass *Pass
	// Verb is an API verb, or one of the constants below.
	Verb        string
	Key         Key
	Subresource string
	DryRun      bool
	// Orphans marks a step that deletes Key with the orphan policy.
	Orphans bool
	// Upgrades marks a step of an upgrade.
	Upgrades bool
	// Cached marks a read that the cache answered.
	Cached bool
	// Site is the file:line of the code that acted.
	Site string
	// Callers are the user's frames on the stack of a call, innermost first. Site is that of Callers[Caller].
	Callers []callsite.Frame
	Caller  int
	// Steps counts the user steps taken, this one included.
	Steps int
	// At is the time since the run began.
	At time.Duration
	// Seen holds what a read returned, or what a write answered with.
	Seen []Object
	// Changes holds what was stored.
	Changes []Change
	// Failure is the error that the actor got, if any.
	Failure string
	// Refusal is the server's answer, if it refused a write in a way that a retry cannot change.
	Refusal error
	// Late marks the arrival of a write whose caller had given up on it.
	Late bool
	// Hooked marks a write that went through a webhook.
	Hooked bool
	// Stale says how a cached read differed from the cluster.
	Stale string
	// Moves holds the choices that were applied here.
	Moves []Move
	// Injected names the faults that the scenario's own rules applied.
	Injected []string
	// Probing marks what happened during a probe.
	Probing bool
	// Text describes what is not an API call.
	Text string
	// Logs holds what the controller logged after this entry, where logs are kept.
	Logs []string
}

// IsWrite reports whether the entry is a call that is meant to change the cluster.
func (e *Entry) IsWrite() bool {
	return !e.DryRun &&
		slices.Contains([]string{"create", "update", "patch", "apply", "delete", "deletecollection"}, e.Verb)
}

// Functions returns the user's function that acted, and then any shared helpers through which it did.
func (e *Entry) Functions() []string {
	if e == nil || len(e.Callers) == 0 {
		return nil
	}
	var names []string
	for _, frame := range slices.Backward(e.Callers[:e.Caller+1]) {
		names = append(names, frame.Function)
	}
	return names
}

// The verbs of entries that are not API calls.
const (
	VerbCall      = "call" // of a fake of an outside system
	VerbStep      = "step"
	VerbReconcile = "reconcile"
	VerbReply     = "reply"
	VerbHandle    = "handle"
	VerbDiscover  = "discover"
	VerbReturn    = "return"
	VerbDeliver   = "deliver"
	VerbTask      = "task"
	VerbProcess   = "process"
	VerbRest      = "rest"
	VerbProbe     = "probe"
)

// A Rest is the state at a moment when nothing was left to happen.
type Rest struct {
	// Steps counts the user steps taken.
	Steps int
	// At is the time since the run began.
	At time.Duration
	// Entries is the length of the history at that moment, and Probed its length after the probe.
	Entries, Probed int
	// Final marks the rest that ends the run.
	Final bool
	// Disturbed marks a rest during which the scenario itself held or failed calls.
	Disturbed bool
	// Awaited marks a rest on a real clock for which the run has waited in full, since it breaks a check.
	Awaited bool
	// Ended marks a rest in a state that the scenario has declared a legal end.
	Ended   bool
	Objects map[Key]client.Object
	// Failing holds the passes whose error is the latest word on their key.
	Failing []*Pass
	// Polling holds the latest pass for each request that waits for a timer.
	Polling []*Pass
	// Outside is the observed state of other systems.
	Outside map[string]string
}

// A Run is the record of one execution.
type Run struct {
	// Plan holds the choices that took effect: following it repeats the run.
	Plan Plan
	// Offers lists the actions in the order in which they were first offered.
	Offers []*Offer
	// Salt is that of its UIDs.
	Salt uint32
	// Namespace is where the objects that name none went.
	Namespace string
	// Initial holds the objects that were there before the run.
	Initial []Object
	History []*Entry
	Rests   []*Rest
	// Raced lists the steps, counted from 0, that were taken without a rest before them.
	Raced []int
	// Noticed holds the broken checks that only the runner could see, and that let the run go on.
	Noticed []Violation
	// Violation is a broken check that ended the run early.
	Violation *Violation
	// Err says why the run could not go on, which is no verdict on the controller.
	Err error
	// Rights holds the rights that the controllers needed, with true for one that their roles denied.
	Rights map[Right]bool
	// ExpectedErrors holds the requests whose reconciles the scenario expects to fail.
	ExpectedErrors []types.NamespacedName
	// Renewed holds the fields that a timer keeps giving new values at rest, such as a token or the
	// time of the last poll.
	Renewed map[Key][]string
	// Hurried is set if a rest was cut short, so that a failure needs a patient run to confirm it.
	Hurried bool
	// Patience is the most polls in a row that changed nothing before one did.
	Patience int
	// Pause is the longest silence after a user step that a change by a controller ended.
	Pause time.Duration
	// LastChange is the time of its latest change, if it was made on a real clock.
	LastChange time.Time
	// Writes is how near the run came to its bound on the changes between two user steps.
	Writes int
	// Notes are things that the user should know about a run that passed.
	Notes []string
}

// Outlast waits until no new run can share a second with this one. Two runs that do would agree on the time of day,
// which would then pass for a value that every run must have.
func (r *Run) Outlast() { time.Sleep(time.Until(r.LastChange.Add(time.Second))) }

// A Right is a verb on a resource, as roles grant them.
type Right struct {
	Verb, Group, Resource string
}

// String returns the right as in "create deployments.apps". The verb may be empty.
func (r Right) String() string {
	return strings.TrimSpace(r.Verb + " " + strings.TrimSuffix(r.Resource+"."+r.Group, "."))
}
