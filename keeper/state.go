package keeper

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/poller"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

// maxMessage keeps a condition's message readable, and within the API's limit.
const maxMessage = 2048

// State is how an owner's children stand after a reconcile.
type State struct {
	// Status sums up the children. It is InProgress while leftovers are awaited,
	// Terminating while the owner is, and Unknown after an error.
	Status poller.Status
	// Children are the readiness of each child, by cluster and name.
	Children []poller.Report
	// Awaited are the leftovers that have yet to go.
	Awaited []tracker.Ref
	// Err is why the reconcile failed. Errors that are expected to pass, such as a
	// first conflict, are not reported.
	Err error
	// Generation is the owner's, as reconciled.
	Generation int64
}

// Condition returns the state as a Ready condition, whose message names what is
// not ready.
func (s State) Condition() metav1.Condition {
	c := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: s.Status.String(), ObservedGeneration: s.Generation}
	var lines []string
	if s.Status == poller.Current {
		c.Status = metav1.ConditionTrue
	}
	if s.Err != nil {
		c.Reason, lines = "ReconcileFailed", []string{s.Err.Error()}
	}
	for _, child := range s.Children {
		if child.Status != poller.Current {
			lines = append(lines, child.String())
		}
	}
	for _, ref := range s.Awaited {
		lines = append(lines, fmt.Sprintf("%s has yet to go", ref))
	}
	message := strings.Join(lines, "; ")
	c.Message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
	return c
}

// readiness judges the children as the writes left them, so that it reads only
// what lies below them, such as a Deployment's ReplicaSets.
func (c *Children) readiness(ctx context.Context, o poller.Options) ([]poller.Report, error) {
	clusters := map[string]known{}
	for _, child := range c.seen {
		if clusters[child.Ref.Cluster] == nil {
			clusters[child.Ref.Cluster] = known{}
		}
		ref := child.Ref
		clusters[ref.Cluster][poller.Ref{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}] = child.Object
	}
	var all []poller.Report
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		reports, err := c.poll(ctx, name, clusters[name], o)
		if err != nil {
			return nil, err
		}
		all = append(all, reports...)
	}
	return all, nil
}

type known map[poller.Ref]*unstructured.Unstructured

func (c *Children) poll(ctx context.Context, cluster string, objects known, o poller.Options) ([]poller.Report, error) {
	target, err := c.set.Client(ctx, cluster)
	if err != nil {
		return nil, err
	}
	below := o.Snapshot
	if below == nil {
		below = poller.Direct
	}
	o.Snapshot = func(r client.Reader) poller.Snapshot { return snapshot{below(r), objects} }
	if cluster != "" {
		o.Reader = nil
	}
	p, err := poller.New(target, o)
	if err != nil {
		return nil, err
	}
	byName := func(a, b poller.Ref) int { return strings.Compare(a.String(), b.String()) }
	return p.Once(ctx, slices.SortedFunc(maps.Keys(objects), byName))
}

type snapshot struct {
	poller.Snapshot
	objects known
}

func (s snapshot) Get(_ context.Context, kind schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	return s.objects[poller.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: key.Namespace, Name: key.Name}], nil
}
