package memory

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

// Options describe a cluster. The zero value works.
type Options struct {
	// Scheme holds the Go types of the cluster's client and of Objects, by default those of client-go.
	Scheme *runtime.Scheme
	// CRDs are files and folders of CustomResourceDefinitions.
	CRDs []string
	// Objects exist from the start, with their status. They are not modified.
	// Definitions among them are installed first, missing namespaces are made,
	// and owner references among them are pointed at the UIDs that the owners get.
	Objects []client.Object
	// Workloads adds the workload stand-ins to the controllers. Bare leaves the controllers with nothing to do.
	Workloads, Bare bool
	// JobsSucceed has the Pods that are not always restarted exit with code 0. It needs Workloads.
	JobsSucceed bool
	// NamespaceDelay is how long a deleted namespace is left alone.
	NamespaceDelay time.Duration
	// RBAC are the files and folders of the operator's roles: see RoleObjects.
	RBAC []string
	// Webhooks are files and folders of webhook configurations. They take effect after Objects are loaded.
	Webhooks []string

	// The remaining fields are those of apiserver.Options.
	Seed, FirstVersion uint64
	Salt               uint32
	ManagedFields      bool
	Route              func(host string) http.RoundTripper
}

// A Cluster is an API server and the controllers that the caller runs against it.
type Cluster struct {
	*apiserver.Server
	// Controllers see every change, and act only when they are run.
	Controllers *controllers.Set
	// Operator is the service account of Options.RBAC, and is empty without one.
	Operator rest.ImpersonationConfig
}

// New returns a cluster that is ready for requests.
func New(o Options) (*Cluster, error) {
	o.Scheme = cmp.Or(o.Scheme, clientscheme.Scheme)
	crds, objects, err := o.definitions()
	if err != nil {
		return nil, err
	}
	if err := convertThroughScheme(crds, o.Scheme, o.Route != nil); err != nil {
		return nil, err
	}
	server, err := apiserver.New(apiserver.Options{
		Scheme: o.Scheme, CRDs: crds, Seed: o.Seed, Salt: o.Salt, FirstVersion: o.FirstVersion,
		ManagedFields: o.ManagedFields, Webhooks: o.route,
	})
	if err != nil {
		return nil, err
	}
	c := &Cluster{Server: server, Controllers: controllers.New(server.ClientFor(catalog.Scheme()), controllers.Options{
		Workloads: o.Workloads, JobsSucceed: o.JobsSucceed, NamespaceDelay: o.NamespaceDelay,
	})}
	if !o.Bare {
		for kind, obj := range server.Objects() {
			c.Controllers.Observe(kind, nil, obj)
		}
		server.Observe(func(_ context.Context, change apiserver.Change) {
			c.Controllers.Observe(change.Kind, change.Old, change.New)
		})
	}
	if err := Load(context.Background(), server.Client(), objects); err != nil {
		return nil, err
	}
	if err := c.loadControls(o); err != nil {
		return nil, err
	}
	return c, nil
}

// definitions returns the CRDs from Objects and from the files, and the other objects.
func (o Options) definitions() ([]*apiextensionsv1.CustomResourceDefinition, []client.Object, error) {
	crds, objects, err := splitDefinitions(o.Objects)
	if err != nil {
		return nil, nil, err
	}
	read, err := manifest.CRDs(o.CRDs...)
	return append(crds, read...), objects, err
}

// Definitions returns the CRDs that a cluster starts with. They must not be modified.
func Definitions(o Options) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	crds, _, err := o.definitions()
	return crds, err
}

// loadControls installs the roles and the webhook configurations.
func (c *Cluster) loadControls(o Options) (err error) {
	var roles, webhooks []client.Object
	if len(o.RBAC) > 0 {
		if roles, c.Operator, err = RoleObjects(o.RBAC...); err != nil {
			return err
		}
	}
	if len(o.Webhooks) > 0 {
		if webhooks, err = WebhookObjects(o.Webhooks...); err != nil {
			return err
		}
	}
	return Load(context.Background(), c.ClientFor(catalog.Scheme()), append(roles, webhooks...))
}

// OperatorConfig is Config for the operator, whose requests are held to its roles if it has any.
func (c *Cluster) OperatorConfig() *rest.Config {
	config := c.Config()
	config.Impersonate = c.Operator
	return config
}

// Start runs the controllers in the background. stop ends them and all watches, and waits.
func (c *Cluster) Start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { c.Controllers.Serve(ctx) })
	return func() {
		cancel()
		c.Close()
		running.Wait()
	}
}
