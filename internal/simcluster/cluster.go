package simcluster

import (
	"cmp"
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/apiserver"
	"github.com/seatrial-dev/seatrial/internal/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/builtin"
	"github.com/seatrial-dev/seatrial/internal/manifest"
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

	// The remaining fields are those of apiserver.Options.
	Seed, FirstVersion uint64
	ManagedFields      bool
	Route              func(host string) http.RoundTripper
}

// A Cluster is an API server and the controllers that the caller runs against it.
type Cluster struct {
	*apiserver.Server
	// Controllers see every change, and act only when they are run.
	Controllers *builtin.Set
}

// New returns a cluster that is ready for requests.
func New(o Options) (*Cluster, error) {
	o.Scheme = cmp.Or(o.Scheme, clientscheme.Scheme)
	crds, objects, err := splitDefinitions(o.Objects)
	if err != nil {
		return nil, err
	}
	if len(o.CRDs) > 0 {
		read, err := manifest.CRDs(o.CRDs...)
		if err != nil {
			return nil, err
		}
		crds = append(crds, read...)
	}
	server, err := apiserver.New(apiserver.Options{
		Scheme: o.Scheme, CRDs: crds, Seed: o.Seed, FirstVersion: o.FirstVersion, ManagedFields: o.ManagedFields, Webhooks: o.Route,
	})
	if err != nil {
		return nil, err
	}
	c := &Cluster{Server: server, Controllers: builtin.New(server.ClientFor(catalog.Scheme()), builtin.Options{Workloads: o.Workloads})}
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
	return c, nil
}
