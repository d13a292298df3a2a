package bugs

import (
	"context"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// A loop runs one function after events, as a client-go controller with a single key does.
type loop chan struct{}

func newLoop() loop { return make(loop, 1) }

func (l loop) wake() {
	select {
	case l <- struct{}{}:
	default:
	}
}

func (l loop) handler() cache.ResourceEventHandlerFuncs {
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { l.wake() }, UpdateFunc: func(_, _ any) { l.wake() }, DeleteFunc: func(any) { l.wake() },
	}
}

// follow starts an informer that feeds the handler.
func follow(
	ctx context.Context, informer cache.SharedIndexInformer, h cache.ResourceEventHandler,
) cache.SharedIndexInformer {
	if _, err := informer.AddEventHandler(h); err != nil {
		panic(err)
	}
	go informer.RunWithContext(ctx)
	return informer
}

// run waits long enough after an error for a write that timed out to land.
func (l loop) run(ctx context.Context, sync func() error) error {
	for l.wake(); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-l:
		}
		if sync() != nil {
			time.Sleep(5 * time.Second)
			l.wake()
		}
	}
}

// antrea's delete handler takes every object for a StatefulSet, and a relist hands it a tombstone.
func antrea(fixed bool) scenarios.Scenario {
	start := func(ctx context.Context, config *rest.Config) error {
		c, l := kubernetes.NewForConfigOrDie(config), newLoop()
		factory, h := informers.NewSharedInformerFactory(c, 0), l.handler()
		h.DeleteFunc = func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok && fixed {
				obj = tombstone.Obj
			}
			if obj.(*appsv1.StatefulSet).Namespace == "default" {
				l.wake()
			}
		}
		sets := follow(ctx, factory.Apps().V1().StatefulSets().Informer(), h)
		pools := follow(ctx, factory.Core().V1().ConfigMaps().Informer(), l.handler())
		if !cache.WaitForCacheSync(ctx.Done(), sets.HasSynced, pools.HasSynced) {
			return ctx.Err()
		}
		return l.run(ctx, func() error {
			reserved := map[string]string{}
			for _, set := range sets.GetStore().List() {
				reserved[set.(*appsv1.StatefulSet).Name] = "reserved"
			}
			pool, err := c.CoreV1().ConfigMaps("default").Get(ctx, "pool", metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				_, err = c.CoreV1().ConfigMaps("default").Create(ctx,
					&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "pool"}}, metav1.CreateOptions{})
			} else if err == nil && !maps.Equal(pool.Data, reserved) {
				pool.Data = reserved
				_, err = c.CoreV1().ConfigMaps("default").Update(ctx, pool, metav1.UpdateOptions{})
			}
			return err
		})
	}
	set := statefulSet(loose(cr, ""))
	return scenarios.Scenario{Start: start, Steps: steps{scenarios.Create(set), scenarios.Delete(set)}}
}

// featureDiscovery starts its worker before the informer of the desired state has synced, and reads that as no labels.
func featureDiscovery(fixed bool) scenarios.Scenario {
	start := func(ctx context.Context, config *rest.Config) error {
		c, l := kubernetes.NewForConfigOrDie(config), newLoop()
		nodes := follow(ctx, informers.NewSharedInformerFactory(c, 0).Core().V1().Pods().Informer(), l.handler())
		rules := follow(ctx, dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(config), 0).
			ForResource(sample.GroupVersion.WithResource("widgets")).Informer(), l.handler())
		if !cache.WaitForCacheSync(ctx.Done(), nodes.HasSynced) ||
			fixed && !cache.WaitForCacheSync(ctx.Done(), rules.HasSynced) {
			return ctx.Err()
		}
		return l.run(ctx, func() (err error) {
			want := map[string]string{}
			for _, rule := range rules.GetStore().List() {
				want["feature/"+rule.(*unstructured.Unstructured).GetName()] = "true"
			}
			for _, item := range nodes.GetStore().List() {
				if node := item.(*corev1.Pod).DeepCopy(); err == nil && !maps.Equal(node.Labels, want) {
					node.Labels = want
					_, err = c.CoreV1().Pods(node.Namespace).Update(ctx, node, metav1.UpdateOptions{})
				}
			}
			return err
		})
	}
	node := pod(metav1.ObjectMeta{Namespace: "default", Name: "node"})
	return scenarios.Scenario{Start: start, Steps: steps{scenarios.Create(node), scenarios.Create(cr)}}
}
