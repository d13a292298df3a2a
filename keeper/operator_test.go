package keeper_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/seatrial-dev/seatrial/examples/operator/database"
	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/kube/versions"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

// The tests named TestSetup run a manager. In memory they do so on a virtual clock.
// With the build tag real and SEATRIAL_BACKEND=envtest they use a real control plane.

type options = keeper.Options[*sample.Widget]

// site is a cluster with a database, which is not created yet, and its operator.
type site struct {
	*WithT
	database.Objects
	t               testing.TB
	ctx             context.Context
	cluster         *fixtures.Cluster
	c               client.Client
	config          *rest.Config
	cache           cache.Options
	faults          *faults.Injector
	own, dashboards string
	db              *sample.Widget
	stop            func()
}

func inMemory() bool { return os.Getenv("SEATRIAL_BACKEND") == "" }

func onSite(t *testing.T, test func(*site)) { onSiteWith(t, fixtures.Options{}, test) }

func onSiteWith(t *testing.T, o fixtures.Options, test func(*site)) {
	run := func(t *testing.T) {
		s := openSite(t, o)
		defer func() {
			if s.stop(); inMemory() {
				time.Sleep(time.Minute) // for the goroutines of the manager that end at their next tick
			}
		}()
		test(s)
	}
	if inMemory() {
		versions.AllowInformersOnVirtualClock()
		synctest.Test(t, run)
	} else {
		run(t)
	}
}

func openSite(t testing.TB, o fixtures.Options) *site {
	log.SetLogger(logr.Discard())
	o.Scheme, o.Objects, o.Workloads = sample.Scheme(), []client.Object{sample.CRD()}, true
	cluster := fixtures.New(t, o)
	s := newSite(t, cluster.Client(), cluster.OperatorConfig(), func() string { return cluster.Namespace(t) })
	s.cluster = cluster
	return s
}

func newSite(t testing.TB, c client.Client, operator *rest.Config, namespace func() string) *site {
	s := &site{
		WithT: NewWithT(t), t: t, ctx: t.Context(), c: c, config: operator, faults: faults.New(t), stop: func() {},
		own: namespace(), dashboards: namespace(), db: sample.NewWidget(namespace(), "db"),
	}
	s.Objects = database.ObjectsOf(s.db, s.dashboards)
	s.SetDefaultEventuallyTimeout(45 * time.Second)
	s.SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	return s
}

// whole is the database operator.
func (s *site) whole() options { return database.Options(s.own, s.dashboards) }

// declaring is the operator with another Declare.
func (s *site) declaring(declare func(context.Context, *keeper.Children) error) options {
	o := s.whole()
	o.Declare = func(ctx context.Context, _ *sample.Widget, c *keeper.Children) error { return declare(ctx, c) }
	return o
}

// adding is the operator with other children.
func (s *site) adding(objects ...client.Object) options {
	var copies []client.Object
	for _, obj := range objects {
		copies = append(copies, object.Copy(obj))
	}
	return s.declaring(func(_ context.Context, c *keeper.Children) error { c.Add(copies...); return nil })
}

// run starts the operator, in place of any that is running.
func (s *site) run(o options) {
	s.manage(func(mgr manager.Manager) error { return keeper.Setup(mgr, o) })
}

func (s *site) manage(setup func(manager.Manager) error) {
	s.t.Helper()
	s.stop()
	mgr, err := manager.New(s.faults.Config(s.config), manager.Options{
		Scheme: sample.Scheme(), Cache: s.cache, Metrics: metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(setup(mgr)).To(Succeed())
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- mgr.Start(ctx) }()
	s.stop = sync.OnceFunc(func() { cancel(); <-done })
}

// up starts the operator, creates the database and waits until it is ready.
func (s *site) up(o options) {
	s.t.Helper()
	s.run(o)
	s.Expect(s.c.Create(s.ctx, s.db)).To(Succeed())
	s.Eventually(s.ready).Should(Equal("True"))
}

// upgrade replaces the operator, and gives the new one time to act.
func (s *site) upgrade(o options) {
	s.run(o)
	s.rest()
}

// rest waits for long enough to see what should not happen.
func (s *site) rest() {
	if time.Sleep(3 * time.Second); inMemory() {
		time.Sleep(time.Minute)
	}
}

// ready is "True", or else why not.
func (s *site) ready() string {
	db := live(s, s.db)
	switch c := meta.FindStatusCondition(db.Status.Conditions, "Ready"); {
	case c == nil || c.ObservedGeneration != db.Generation:
		return "no report"
	case c.Status == metav1.ConditionTrue:
		return "True"
	default:
		return c.Reason + ": " + c.Message
	}
}

func live[T client.Object](s *site, like T) T {
	s.t.Helper()
	obj, err := object.Get(s.ctx, s.c, s.c, like)
	s.Expect(err).NotTo(HaveOccurred())
	return obj
}

// patch merges JSON into an object, as the given field manager.
func (s *site) patch(manager string, obj client.Object, format string, args ...any) {
	s.t.Helper()
	// Events are named after the time, so what follows must not fall on the same instant of the virtual clock.
	time.Sleep(100 * time.Microsecond)
	kind := types.StrategicMergePatchType
	if _, custom := obj.(*sample.Widget); custom {
		kind = types.MergePatchType
	}
	patch := client.RawPatch(kind, fmt.Appendf(nil, format, args...))
	s.Expect(s.c.Patch(s.ctx, object.Copy(obj), patch, client.FieldOwner(manager))).To(Succeed())
}

func (s *site) delete(obj client.Object, opts ...client.DeleteOption) {
	s.t.Helper()
	s.Expect(s.c.Delete(s.ctx, obj, append([]client.DeleteOption{background}, opts...)...)).To(Succeed())
}

var background = client.PropagationPolicy(metav1.DeletePropagationBackground)

// existing polls the names of those of the objects that exist.
func (s *site) existing(objects ...client.Object) func() []string {
	return func() (names []string) {
		for _, obj := range objects {
			if _, err := object.Get(s.ctx, s.c, s.c, obj); err == nil {
				names = append(names, obj.GetName())
			}
		}
		return names
	}
}

func (s *site) children() []client.Object { return append(s.Declared(), s.Password) }

func (s *site) uids(objects ...client.Object) (uids []types.UID) {
	s.t.Helper()
	for _, obj := range objects {
		uids = append(uids, live(s, obj).GetUID())
	}
	return uids
}

func (s *site) records() []corev1.Secret {
	var list corev1.SecretList
	s.Expect(s.c.List(s.ctx, &list, client.InNamespace(s.own))).To(Succeed())
	return list.Items
}

// requests returns the operator's requests during f, but for watches and discovery.
func (s *site) requests(f func()) (made []faults.Record) {
	s.faults.ClearCalls()
	f()
	for _, call := range s.faults.Calls() {
		if call.Verb != faults.Watch && call.Kind != "" {
			made = append(made, call)
		}
	}
	return made
}

// poke has the owner reconciled with nothing to do.
func (s *site) poke() {
	s.patch("test", s.db, `{"metadata":{"annotations":{"poked":"%d"}}}`, time.Now().UnixNano())
	s.rest()
}
