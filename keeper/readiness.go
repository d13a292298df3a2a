package keeper

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/poller"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

// startupTime is how long a workload that has just been written is left alone before
// its Pods are listed, and the least time between two such lists.
const startupTime = 2 * time.Second

// look is what was last found below a workload that is not ready.
type look struct {
	generation int64
	due        time.Time // of the next
	report     poller.Report
}

// judge notes the readiness of the children as the writes left them, and returns
// those that are not ready.
func (p *pass[T]) judge(ctx context.Context) (unready []tracker.Ref, err error) {
	children := slices.DeleteFunc(slices.Clone(p.children.seen), func(r tracker.Result) bool {
		return r.Object == nil || r.Err != nil
	})
	slices.SortStableFunc(children, func(a, b tracker.Result) int {
		return cmp.Or(strings.Compare(a.Ref.Cluster, b.Ref.Cluster), strings.Compare(a.Ref.String(), b.Ref.String()))
	})
	looks := map[tracker.Ref]look{}
	for i, child := range children {
		if i+1 < len(children) && children[i+1].Ref == child.Ref {
			continue // it was synced again
		}
		report, err := p.poll(ctx, child, p.Poller, false)
		if err == nil && report.Status == poller.InProgress && child.Ref.Group == appsv1.GroupName {
			looks[child.Ref], err = p.lookBelow(ctx, child)
			if below := looks[child.Ref].report; below.Status == poller.Failed || below.Status == poller.Unknown {
				report.Status, report.Message, report.Err = below.Status, below.Message, below.Err
			}
			report.Children = looks[child.Ref].report.Children
		}
		if err != nil {
			return nil, err
		}
		p.state.Children = append(p.state.Children, report)
		if report.Status != poller.Current {
			unready = append(unready, child.Ref)
		}
	}
	p.notes.looks = looks
	return unready, nil
}

// lookBelow finds out whether a workload is held up by a Pod that has failed. That
// takes lists, so a controller that every change of status wakes does it only now and then.
func (p *pass[T]) lookBelow(ctx context.Context, child tracker.Result) (l look, err error) {
	l.generation = child.Object.GetGeneration()
	if p.cache != nil {
		if child.Operation != syncer.Unchanged {
			l.due = time.Now().Add(startupTime)
			return l, nil
		}
		if last := p.notes.looks[child.Ref]; last.generation == l.generation && time.Now().Before(last.due) {
			return last, nil
		}
		l.due = time.Now().Add(max(p.Interval, startupTime))
	}
	l.report, err = p.poll(ctx, child, p.Poller, true)
	return l, err
}

// waveIsReady is strict, so that a later wave waits for a Job to complete.
func (p *pass[T]) waveIsReady(ctx context.Context, wave []tracker.Result) bool {
	o := p.Poller
	o.Strict = true
	return !slices.ContainsFunc(wave, func(child tracker.Result) bool {
		if child.Object == nil {
			return false
		}
		report, err := p.poll(ctx, child, o, false)
		return err != nil || report.Status != poller.Current
	})
}

// poll judges one child. Unless below is set, it makes no request.
func (p *pass[T]) poll(ctx context.Context, child tracker.Result, o poller.Options, below bool) (poller.Report, error) {
	target, err := p.children.set.Client(ctx, child.Ref.Cluster)
	if err != nil {
		return poller.Report{}, err
	}
	start := o.Snapshot
	if start == nil {
		start = poller.Direct
	}
	o.Snapshot = func(r client.Reader) poller.Snapshot {
		if below {
			return snapshot{child.Object, start(r)}
		}
		return snapshot{object: child.Object}
	}
	if child.Ref.Cluster != "" {
		o.Reader = nil
	}
	judge, err := poller.New(target, o)
	if err != nil {
		return poller.Report{}, err
	}
	ref := child.Ref
	reports, err := judge.Once(ctx,
		[]poller.Ref{{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}})
	if err != nil {
		return poller.Report{}, err
	}
	return reports[0], nil
}

// snapshot has one object that was read already.
type snapshot struct {
	object *unstructured.Unstructured
	below  poller.Snapshot // may be nil
}

func (s snapshot) Get(context.Context, schema.GroupVersionKind, client.ObjectKey) (*unstructured.Unstructured, error) {
	return s.object, nil
}

func (s snapshot) Children(
	ctx context.Context, kind schema.GroupVersionKind, parent client.Object, selector labels.Selector,
) ([]*unstructured.Unstructured, error) {
	if s.below == nil {
		return nil, nil
	}
	return s.below.Children(ctx, kind, parent, selector)
}
