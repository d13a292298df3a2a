package bugs

import (
	"context"
	"errors"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/scenarios"
)

// linkerd's standby consumes events, drops the work as it is not the leader, and never comes back to it.
func linkerd(fixed bool) scenarios.Scenario {
	setup := func(mgr ctrl.Manager) error {
		return owning(mgr, &corev1.ConfigMap{}).WithOptions(controller.Options{NeedLeaderElection: &fixed}).
			Complete(reconciler(mgr, func(ctx context.Context, k kit, w *widget) error {
				select {
				case <-mgr.Elected():
				default:
					return nil
				}
				output := &corev1.ConfigMap{ObjectMeta: owned(w, "")}
				_, err := controllerutil.CreateOrUpdate(ctx, k, output, func() error {
					output.Data = map[string]string{"size": strconv.Itoa(int(w.Spec.Size))}
					return nil
				})
				return err
			}))
	}
	return scenarios.Scenario{Setup: setup, Replicas: 2, Steps: steps{scenarios.Create(cr), resize(2)}}
}

// kthena's workers outlive its lease, and carry on beside the new leader's.
func kthena(fixed bool) scenarios.Scenario {
	input := &corev1.ConfigMap{ObjectMeta: loose(cr, ""), Data: map[string]string{"size": "1"}}
	work := func(ctx context.Context, c kubernetes.Interface) {
		l := newLoop()
		inputs := follow(ctx, informers.NewSharedInformerFactory(c, 0).Core().V1().ConfigMaps().Informer(), l.handler())
		_ = l.run(ctx, func() error {
			for _, item := range inputs.GetStore().List() {
				owner := item.(*corev1.ConfigMap)
				size, _ := strconv.Atoi(owner.Data["size"])
				pods, err := c.CoreV1().Pods("default").List(ctx, metav1.ListOptions{})
				for n := len(pods.Items); n < size && err == nil; n++ {
					refs := []metav1.OwnerReference{
						*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap")),
					}
					_, err = c.CoreV1().Pods("default").Create(ctx,
						pod(metav1.ObjectMeta{GenerateName: "worker-", OwnerReferences: refs}), metav1.CreateOptions{})
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	start := func(ctx context.Context, config *rest.Config) error {
		c := kubernetes.NewForConfigOrDie(config)
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Namespace: "default", Name: "leader"}, Client: c.CoordinationV1(),
				LockConfig: resourcelock.ResourceLockConfig{Identity: string(uuid.NewUUID())},
			},
			LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(leading context.Context) {
					if !fixed {
						leading = ctx
					}
					work(leading, c)
				},
				OnStoppedLeading: func() {},
			},
		})
		if fixed {
			return errors.New("leadership lost")
		}
		return nil
	}
	return scenarios.Scenario{
		Start: start, Replicas: 2,
		Steps: steps{
			scenarios.Create(input), scenarios.Update(input, func(c *corev1.ConfigMap) { c.Data["size"] = "2" }),
		},
	}
}
