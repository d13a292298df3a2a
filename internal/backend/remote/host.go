package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

// A Tenure says how far a cluster is the tests' own.
type Tenure int

const (
	// Confined visits write only in namespaces and to objects that they made,
	// and lists and watches across namespaces show them no others.
	Confined Tenure = iota
	// Borrowed clusters are for testing, but hold things that must stay.
	Borrowed
	// Shared clusters were made for the tests of several processes. CRDs stay installed as they are.
	Shared
	// Owned clusters were made for these tests. CRDs stay installed and may be
	// replaced, and whatever controllers left behind is removed.
	Owned
	// Local clusters are Owned and run on this machine with no kubelet, so
	// webhooks can be served and nothing real hangs on any finalizer.
	Local
)

// A Host is a real cluster that tests visit. It is safe for concurrent use.
type Host struct {
	// Config is an administrator's.
	Config *rest.Config
	Tenure Tenure
	// Prepare, if set, is called once CRDs are installed and before objects are
	// loaded, and must get the garbage collector to know the kinds that are
	// new. Without it, Open waits for the collector to notice them.
	Prepare func(ctx context.Context, newKinds []schema.GroupVersionKind) error

	mu       sync.Mutex // held while a visit opens
	admin    client.Client
	mapper   meta.RESTMapper
	webhooks *webhookRelay
	visits   atomic.Int32
}

// Open starts a visit, which the cluster's Close ends.
func (h *Host) Open(ctx context.Context, o memory.Options) (_ *backend.Cluster, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if o.Bare && h.Tenure != Local {
		return nil, errors.New("this backend cannot switch off the cluster's controllers, as Bare asks")
	}
	if len(o.Webhooks) > 0 && h.Tenure != Local {
		return nil, errors.New("this backend's API server cannot call Webhooks in the test's process")
	}
	if err := h.connect(); err != nil {
		return nil, err
	}
	v := &visit{
		host: h, created: map[address]*creation{}, namespaces: map[string]bool{},
		custom: map[schema.GroupResource]bool{}, guarded: map[types.UID]guarded{},
	}
	h.visits.Add(1)
	defer func() {
		if err != nil {
			err = errors.Join(err, v.close())
		}
	}()

	cluster := &backend.Cluster{
		Config: rest.CopyConfig(h.Config), Namespace: metav1.NamespaceDefault,
		Close: func(bool) error { return v.close() },
	}
	cluster.ForeignFinalizers = v.foreignFinalizers
	cluster.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &guard{v, next} })
	own, err := h.client(cluster.Config, catalog.Scheme())
	if err != nil {
		return nil, err
	}
	if h.Tenure == Confined {
		home := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "seatrial-"}}
		if err := own.Create(ctx, home); err != nil {
			return nil, fmt.Errorf("making a namespace for the test: %w", err)
		}
		cluster.Namespace, v.home = home.Name, home.Name
	}
	if err := v.install(ctx, o, cluster.Namespace); err != nil {
		return nil, err
	}
	if cluster.Client, err = h.client(cluster.Config, o.Scheme); err != nil {
		return nil, err
	}
	if err := v.load(ctx, cluster.Client, slices.DeleteFunc(slices.Clone(o.Objects), memory.IsDefinition)); err != nil {
		return nil, err
	}
	cluster.Operator, err = v.loadControls(ctx, own, cluster.Config, o)
	return cluster, err
}

func (h *Host) connect() (err error) {
	if h.admin != nil {
		return nil
	}
	h.Config = rest.CopyConfig(h.Config)
	h.Config.QPS = -1
	if err := h.rediscover(); err != nil {
		return err
	}
	quiet := rest.CopyConfig(h.Config)
	quiet.WarningHandler = rest.NoWarnings{}
	h.admin, err = client.New(quiet, client.Options{Scheme: catalog.Scheme()})
	return err
}

// rediscover gives later visits a mapper that has seen no replaced CRD.
func (h *Host) rediscover() error {
	httpClient, err := rest.HTTPClientFor(h.Config)
	if err == nil {
		h.mapper, err = apiutil.NewDynamicRESTMapper(h.Config, httpClient)
	}
	return err
}

func (h *Host) client(config *rest.Config, scheme *runtime.Scheme) (client.WithWatch, error) {
	return client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: h.mapper})
}

// load creates objects. A confined visit's own namespace stands for "default".
func (v *visit) load(ctx context.Context, c client.Client, objects []client.Object) error {
	for i, obj := range objects {
		namespaced, _ := c.IsObjectNamespaced(obj) // Load reports an unknown kind.
		if namespaced && v.home != "" && (obj.GetNamespace() == "" || obj.GetNamespace() == metav1.NamespaceDefault) {
			objects[i] = obj.DeepCopyObject().(client.Object)
			objects[i].SetNamespace(v.home)
		}
	}
	return memory.Load(ctx, c, objects)
}

// cachePause lets the API server's caches learn of roles and webhooks.
const cachePause = 150 * time.Millisecond

// loadControls installs roles and webhooks, and returns the operator's configuration.
func (v *visit) loadControls(
	ctx context.Context, c client.Client, config *rest.Config, o memory.Options,
) (_ *rest.Config, err error) {
	operator := rest.CopyConfig(config)
	var roles, webhooks []client.Object
	if len(o.RBAC) > 0 {
		if roles, operator.Impersonate, err = memory.RoleObjects(o.RBAC...); err != nil {
			return nil, err
		}
	}
	if len(o.Webhooks) > 0 {
		if webhooks, err = memory.WebhookObjects(o.Webhooks...); err != nil {
			return nil, err
		}
		if webhooks, err = v.host.relay(o).redirectAdmission(webhooks); err != nil {
			return nil, err
		}
	}
	if len(roles)+len(webhooks) > 0 {
		err = v.load(ctx, c, slices.Concat(roles, webhooks))
		time.Sleep(cachePause)
	}
	return operator, err
}
