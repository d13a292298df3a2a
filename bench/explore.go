package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

const runsPerRound = 400

// keeps describes a controller that keeps ConfigMaps for each Widget.
type keeps struct {
	children, bytes int
	poll            time.Duration
	// racy adds a Secret under a generated name, which a stale cache duplicates.
	racy bool
}

var threeChildren = keeps{children: 3}

// scenario creates, resizes and deletes a Widget.
func (k keeps) scenario() scenarios.Scenario {
	w := sample.NewWidget("default", "app")
	return scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: scheme, CRDs: []string{crds}}, Setup: k.setup,
		Steps: []scenarios.Step{
			scenarios.Create(w), scenarios.Update(w, func(w *sample.Widget) { w.Spec.Size = 2 }), scenarios.Delete(w),
		},
	}
}

func (k keeps) setup(mgr ctrl.Manager) error {
	c, padding := mgr.GetClient(), strings.Repeat("x", k.bytes)
	return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).Owns(&corev1.ConfigMap{}).
		Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			w := &sample.Widget{}
			if err := c.Get(ctx, req.NamespacedName, w); err != nil {
				return ctrl.Result{}, client.IgnoreNotFound(err)
			}
			if k.racy {
				if err := createUnlessListed(ctx, c, w); err != nil {
					return ctrl.Result{}, err
				}
			}
			for i := range k.children {
				child := &corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name + "-" + strconv.Itoa(i)},
				}
				if _, err := controllerutil.CreateOrUpdate(ctx, c, child, func() error {
					child.Data = map[string]string{"size": strconv.Itoa(int(w.Spec.Size)) + padding}
					return ctrl.SetControllerReference(w, child, scheme)
				}); err != nil {
					return ctrl.Result{}, err
				}
			}
			if w.Status.Size == w.Spec.Size {
				return ctrl.Result{RequeueAfter: k.poll}, nil
			}
			w.Status.Size = w.Spec.Size
			return ctrl.Result{}, c.Status().Update(ctx, w)
		}))
}

func createUnlessListed(ctx context.Context, c client.Client, w *sample.Widget) error {
	var secrets corev1.SecretList
	labels := client.MatchingLabels{"widget": w.Name}
	if err := c.List(ctx, &secrets, labels); err != nil || len(secrets.Items) > 0 {
		return err
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, GenerateName: w.Name + "-", Labels: labels},
	}
	return errors.Join(ctrl.SetControllerReference(w, secret, scheme), c.Create(ctx, secret))
}

// quiet is a test that keeps only its failure.
type quiet struct{ err error }

func (*quiet) Helper()                             {}
func (*quiet) Name() string                        { return "bench" }
func (*quiet) Cleanup(func())                      {}
func (*quiet) Logf(string, ...any)                 {}
func (q *quiet) Fatalf(format string, args ...any) { q.err = fmt.Errorf(format, args...) }

// exploring makes runsPerRound runs of create, resize and delete, with their faults and checks.
func exploring(poll, horizon time.Duration) operation {
	s := keeps{children: threeChildren.children, poll: poll}.scenario()
	s.Horizon, s.Search.Runs, s.Search.Derive = horizon, runsPerRound, []string{"off"}
	return func(int) error {
		t := &quiet{}
		s.Explore(t)
		return t.err
	}
}

// onServer plays the same story once with no faults, as a test on envtest does: it starts a manager and
// polls every millisecond.
func onServer(ctx context.Context, server *rest.Config, c client.Client) operation {
	return func(i int) error {
		// The other rows have left thousands of Widgets on the server.
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "story"}}
		if i == 0 {
			if err := c.Create(ctx, namespace); err != nil {
				return err
			}
		}
		mgr, err := ctrl.NewManager(server, ctrl.Options{
			Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"},
			Controller: config.Controller{SkipNameValidation: new(true)},
			Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{namespace.Name: {}}},
		})
		if err != nil {
			return err
		}
		if err := threeChildren.setup(mgr); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		stopped := make(chan error)
		go func() { stopped <- mgr.Start(ctx) }()

		w := sample.NewWidget(namespace.Name, fmt.Sprint("app-", i))
		applied := func() error {
			return wait.PollUntilContextCancel(ctx, time.Millisecond, true, func(ctx context.Context) (bool, error) {
				err := c.Get(ctx, client.ObjectKeyFromObject(w), w)
				return w.Status.Size == w.Spec.Size, err
			})
		}
		err = errors.Join(c.Create(ctx, w), applied())
		w.Spec.Size = 2
		err = errors.Join(err, c.Update(ctx, w), applied(), c.Delete(ctx, w))
		cancel()
		return errors.Join(err, <-stopped)
	}
}

func (l *lab) explored(ctx context.Context) error {
	if !l.wanted.MatchString("explored run") {
		return nil
	}
	var updating, served operation
	if l.envtest != nil {
		var err error
		if updating, err = among(population, deployment, update)(ctx, defaultFake().Build(), "default"); err != nil {
			return err
		}
		served = onServer(ctx, l.envtestConfig, l.envtest)
	}
	times, err := measure(exploring(0, 0), exploring(0, time.Hour), exploring(time.Second, 0), updating, served)
	if err != nil {
		return err
	}
	plain := times[0] / runsPerRound
	table := newTable("explored run\tµs\t")
	fmt.Fprintf(table, "one owner, three children\t%s\t%s\t%s\n", micros(plain),
		ratio(plain, 2*times[3], "two updates on the fake"), ratio(plain, times[4], "envtest"))
	fmt.Fprintf(table, "with an idle hour at each rest\t%s\t\n", micros(times[1]/runsPerRound))
	fmt.Fprintf(table, "polling each second\t%s\t\n", micros(times[2]/runsPerRound))
	fmt.Fprintf(table, "two updates on the fake\t%s\t\nthe story on envtest\t%s\t\n",
		micros(2*times[3]), micros(times[4]))
	return table.Flush()
}
