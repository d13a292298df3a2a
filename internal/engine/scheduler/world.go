package scheduler

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// The world mirrors the cluster's state.
type world struct {
	*common
	clock    *clock
	recorder *recorder
	user     *user

	live map[trace.Key]client.Object
	// versions holds every stored object by its resourceVersion.
	versions map[string]client.Object
	// births holds the version at which each object was created, and youngestGone the latest of those among each
	// kind's removed objects.
	births       map[types.UID]uint64
	youngestGone map[string]uint64
	// timeline holds the first cluster's version before each change, and version that after its latest.
	timeline []uint64
	version  uint64
	// checked is the length of the timeline when the invariants were last checked.
	checked int
	// writes counts the changes since the last user step, but for the lagWrites made while a fault held something back.
	writes    tally
	lagWrites int
	timers    timers
	// webhookConfigs counts the admission webhook configurations.
	webhookConfigs int
}

// A cause ties a request to the line of the history that it belongs to.
type cause struct {
	entry *trace.Entry
	pass  *pass
}

type causeKey struct{}

func withCause(ctx context.Context, e *trace.Entry, p *pass) context.Context {
	return context.WithValue(ctx, causeKey{}, cause{e, p})
}

// preexisting notes an object that is no doing of the run's.
func (w *world) preexisting(key trace.Key, obj client.Object) {
	if key.IsState() {
		w.mirror(trace.Change{Key: key, New: obj})
		w.recorder.rec.Initial = append(w.recorder.rec.Initial, trace.Object{Key: key, Object: obj})
	}
}

// observe takes in a change. Version is the cluster's before it.
func (w *world) observe(ctx context.Context, change trace.Change, version uint64) {
	if !change.Key.IsState() {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.recorder.over {
		return
	}
	w.mirror(change)
	if change.Key.Cluster == "" {
		w.version = version + 1
	} else {
		version = w.version
	}
	w.timeline = append(w.timeline, version)
	why, ok := ctx.Value(causeKey{}).(cause)
	if !ok {
		why.entry = w.recorder.last()
	}
	why.entry.Changes = append(why.entry.Changes, change)
	if !w.traits.Exact {
		w.recorder.rec.LastChange = time.Now()
	}
	w.signal()
	if why.entry.Role == trace.Harness && w.recorder.probing || w.leavesAtRest(change, why) {
		return
	}
	if why.pass != nil {
		w.recorder.rec.Patience = max(w.recorder.rec.Patience, why.pass.idlePolls)
	}
	if why.entry.Role == trace.Controller && w.user.next > 0 {
		w.recorder.rec.Pause = max(w.recorder.rec.Pause, time.Since(w.clock.lastActivity))
	}
	w.clock.noteActivity()
	if why.entry.Role != trace.User {
		w.countWrite(change, why.entry)
	}
}

func (w *world) mirror(c trace.Change) {
	before := len(w.live)
	if c.Old == nil {
		w.births[c.New.GetUID()], _ = strconv.ParseUint(c.New.GetResourceVersion(), 10, 64) // real servers count too
	}
	if c.New == nil {
		delete(w.live, c.Key)
		kind := w.clusterOf(c.Key).qualify(c.Key.Kind)
		w.youngestGone[kind] = max(w.youngestGone[kind], w.births[c.Old.GetUID()])
	} else {
		w.live[c.Key], w.versions[c.New.GetResourceVersion()] = c.New, c.New
	}
	if strings.HasSuffix(c.Key.Kind, "WebhookConfiguration") {
		w.webhookConfigs += len(w.live) - before
	}
}

// find returns the live objects that a read of key would return, in order.
func (w *world) find(key trace.Key, selector labels.Selector) []trace.Object {
	if key.Name != "" {
		if obj, ok := w.live[key]; ok {
			return []trace.Object{{Key: key, Object: obj}}
		}
		return nil
	}
	var found []trace.Object
	for k, obj := range w.live {
		if k.GroupKind() == key.GroupKind() && k.Cluster == key.Cluster &&
			(key.Namespace == "" || k.Namespace == key.Namespace) &&
			(selector == nil || selector.Matches(labels.Set(obj.GetLabels()))) {
			found = append(found, trace.Object{Key: k, Object: obj})
		}
	}
	slices.SortFunc(found, func(a, b trace.Object) int { return a.Key.Compare(b.Key) })
	return found
}

// staleness says how what a cache returned differs from what the cluster holds, or "".
func (w *world) staleness(seen, current []trace.Object) string {
	var notes []string
	for _, obj := range current {
		if !slices.ContainsFunc(seen, func(s trace.Object) bool { return s.Key == obj.Key }) {
			notes = append(notes, "misses "+obj.Key.Name)
		}
	}
	for _, obj := range seen {
		switch now, ok := w.live[obj.Key]; {
		case !ok:
			notes = append(notes, "shows "+obj.Key.Name+", which is gone")
		case now.GetUID() != obj.GetUID():
			notes = append(notes, "shows an earlier "+obj.Key.Name)
		case now.GetResourceVersion() != obj.GetResourceVersion():
			notes = append(notes, "shows an old version of "+obj.Key.Name)
		}
	}
	return strings.Join(notes, "; ")
}
