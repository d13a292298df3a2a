package conformance

import (
	"context"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// TrackedSet is the part of *tracker.Set that the suite uses. It ignores the
// results of Dispatch and Repair, and Progress.Awaited.
type TrackedSet interface {
	Dispatch(context.Context, []tracker.Manifest, tracker.DispatchOptions) ([]tracker.Result, error)
	Confirm(context.Context) error
	Delete(context.Context, []tracker.Manifest) error
	Repair(context.Context) ([]tracker.Result, error)
	Collect(context.Context, tracker.CollectOptions) (tracker.Progress, error)
	Contains(context.Context, tracker.Ref) (bool, error)
	Revise(ctx context.Context, component string, state json.RawMessage) (*appsv1.ControllerRevision, error)
}

// TrackerAdapter gives the implementation's counterparts of tracker.New and, as
// its result, of Tracker.For. The implementation must keep its records in
// Secrets or ConfigMaps of Options.Namespace, or skip "corrupt-record".
type TrackerAdapter func(client.Client, tracker.Options) (func(client.Object, tracker.Scope) TrackedSet, error)

// Tracker checks a tracker, apart from the pitfalls named in skip. It returns
// the failures joined.
func Tracker(ctx context.Context, c client.Client, adapter TrackerAdapter, skip ...string) error {
	return run(ctx, c, trackerPitfalls, skip, func(t *trial) *trackTrial {
		tt := &trackTrial{
			trial: t, adapter: adapter, options: tracker.Options{Namespace: t.newNamespace(), Reader: t.client},
		}
		tt.owner = tt.newOwner(t.namespace, "owner")
		return tt
	})
}

var trackerPitfalls = []pitfall[*trackTrial]{
	{"basics", "it deploys, updates and repairs objects, and collects leftovers", (*trackTrial).basics},
	{"needless-write", "the manifests are unchanged: no write", (*trackTrial).needlessWrite},
	{"foreign-object", "an object is foreign or unowned: refuse it", (*trackTrial).foreignObject},
	{
		"crash-before-apply", "crash between record and apply: entries stay pending until redispatch",
		(*trackTrial).crashBeforeApply,
	},
	{"lost-reply", "a create is stored but its reply is lost: the object is still collected", (*trackTrial).lostReply},
	{
		"crash-midway", "crash midway through dispatch: mark nothing until the rollout is confirmed",
		(*trackTrial).crashMidway,
	},
	{"crash-after-tombstone", "crash after tombstoning: a retry succeeds", (*trackTrial).crashAfterTombstone},
	{"crash-after-revision", "crash after revision creation: a retry succeeds", (*trackTrial).crashAfterRevision},
	{"stale-owner", "a stale owner meets a newer record: refuse, never collect it", (*trackTrial).staleOwner},
	{
		"reused-version", "a reused version name meets a newer record: refuse, never collect it",
		(*trackTrial).reusedVersion,
	},
	{"cache-miss", "the cache misses an object: only an uncached NotFound proves absence", (*trackTrial).cacheMiss},
	{"unreachable-cluster", "a cluster is unknown or unreachable: keep the entry", (*trackTrial).unreachableCluster},
	{"replaced-object", "an object is replaced, shared or foreign at deletion: leave it", (*trackTrial).replacedObject},
	{
		"colliding-owners", "owners have similar names, or one is a recreated namesake: distinct records",
		(*trackTrial).collidingOwners,
	},
	{"changed-entry", "the API version, creator or retention changes: one entry survives", (*trackTrial).changedEntry},
	{"racing-sharers", "two sharers join simultaneously: both remain", (*trackTrial).racingSharers},
	{
		"leaked-payload", "a Secret is dispatched: its payload is in no annotation, label, log or error",
		(*trackTrial).leakedPayload,
	},
	{"dropped-key", "a Secret or ConfigMap loses a key: the live object loses it too", (*trackTrial).droppedKey},
	{"slow-recreation", "recreation meets finalizers: wait, then create", (*trackTrial).slowRecreation},
	{"unordered-batch", "a batch holds a Namespace or CRD and its contents: order them", (*trackTrial).unorderedBatch},
	{
		"hidden-dependent", "a dependent is unreadable or no longer declared: still wait for it",
		(*trackTrial).hiddenDependent,
	},
	{"dependency-cycle", "components depend on each other: reject them", (*trackTrial).dependencyCycle},
	{"failed-deletion", "one deletion fails: continue with independent objects", (*trackTrial).failedDeletion},
	{"reused-tracker", "a tracker is reused: reread objects, and never mutate manifests", (*trackTrial).reusedTracker},
	{"absent-path", "a policy path is absent: it is unset, not an error", (*trackTrial).absentPath},
	{"corrupt-record", "a record is corrupt: error before writing", (*trackTrial).corruptRecord},
	{
		"bad-input", "a malformed admission list, or a nil or nameless manifest: error before writing",
		(*trackTrial).badInput,
	},
}

// trackTrial starts the implementation afresh for each call, as after a crash.
type trackTrial struct {
	*trial
	adapter TrackerAdapter
	options tracker.Options
	owner   *appsv1.Deployment
	scope   tracker.Scope
}

var configMaps = policy.Selector{Kinds: []string{"ConfigMap"}}

// newOwner stores a Deployment that runs nothing. Its kind has a generation.
func (t *trackTrial) newOwner(namespace, name string) *appsv1.Deployment {
	app := map[string]string{"app": name}
	owner := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(0)), Paused: true, Selector: &metav1.LabelSelector{MatchLabels: app},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: app},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "none", Image: "example.com/none"}}},
			},
		},
	}
	t.create(owner)
	return owner
}

// as returns the same trial for another owner.
func (t *trackTrial) as(owner *appsv1.Deployment) *trackTrial {
	other := *t
	other.owner = owner
	return &other
}

func (t *trackTrial) nextGeneration() {
	t.patch(t.owner, `{"spec":{"minReadySeconds":%d}}`, t.owner.Spec.MinReadySeconds+1)
	t.owner = live(t.trial, t.owner)
}

func (t *trackTrial) deleteOwner() {
	t.terminate(t.owner)
	t.owner = live(t.trial, t.owner)
}

func (t *trackTrial) set() TrackedSet {
	sets, err := t.adapter(t.client, t.options)
	t.must(err)
	return sets(t.owner, t.scope)
}

func manifests(objects ...client.Object) []tracker.Manifest {
	batch := make([]tracker.Manifest, len(objects))
	for i, obj := range objects {
		batch[i].Object = obj
	}
	return batch
}

func (t *trackTrial) send(batch []tracker.Manifest, o tracker.DispatchOptions) error {
	_, err := t.set().Dispatch(t.ctx, batch, o)
	return err
}

func (t *trackTrial) dispatch(objects ...client.Object) error {
	return t.send(manifests(objects...), tracker.DispatchOptions{})
}

// rollOut dispatches objects and confirms the version.
func (t *trackTrial) rollOut(objects ...client.Object) {
	t.must(t.dispatch(objects...))
	t.must(t.set().Confirm(t.ctx))
}

func (t *trackTrial) repair() error {
	_, err := t.set().Repair(t.ctx)
	return err
}

// collect gives a collection enough calls to finish what nothing holds up.
func (t *trackTrial) collect(o tracker.CollectOptions) (done bool, err error) {
	for range 5 {
		var progress tracker.Progress
		if progress, err = t.set().Collect(t.ctx, o); progress.Done && err == nil {
			return true, nil
		}
	}
	return false, err
}

func (t *trackTrial) finishCollecting() {
	done, err := t.collect(tracker.CollectOptions{})
	t.must(err)
	t.expect(done, "collection does not finish")
}

func (t *trackTrial) expectUnfinished(when string, o tracker.CollectOptions) {
	done, _ := t.collect(o) // it may fail or wait
	t.expect(!done, "%s, collection says that it is done", when)
}

func (t *trackTrial) contains(cm *corev1.ConfigMap) bool {
	listed, err := t.set().Contains(t.ctx, tracker.Ref{Kind: "ConfigMap", Namespace: cm.Namespace, Name: cm.Name})
	t.must(err)
	return listed
}
