package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

// The names of the backends.
const (
	Sim      = "sim"
	Fake     = "fake"
	Envtest  = "envtest"
	Kind     = "kind"
	Existing = "existing"
)

// Variable is the environment variable that names the backend.
const Variable = "SEATRIAL_BACKEND"

// A Driver opens a cluster that has what o describes: its CRDs, objects, roles
// and webhooks. It returns an error for an option that it cannot honour. The
// context bounds the opening only. o.Scheme is not nil.
type Driver func(ctx context.Context, o memory.Options) (*Cluster, error)

// A Cluster is what a driver opened.
type Cluster struct {
	// Backend is the driver's name. Open sets it.
	Backend string
	// Client is an administrator's, with the scheme of the options.
	Client client.WithWatch
	// Config is an administrator's. It is nil if there is no server to talk to.
	Config *rest.Config
	// Operator has only the rights of the RBAC files. If nil, Open sets it to Config.
	Operator *rest.Config
	// Namespace is where objects that name none go. If empty, Open sets it to "default".
	Namespace string
	// Controllers are Seatrial's own, if they are what runs there. The driver runs them.
	Controllers *controllers.Set
	// ForeignFinalizers returns the finalizers of an object that clean-up must leave,
	// because something real may hang on them. If nil, Open sets it to return none.
	ForeignFinalizers func(metav1.Object) []string
	// Close gives up the cluster and removes what was made for it. Failed says
	// that the test failed, so that logs are worth keeping.
	Close func(failed bool) error
}

var drivers sync.Map // name to Driver

// packages says what to import for each backend that is not built in.
var packages = map[string]string{Envtest: "envtest", Kind: "kind", Existing: "existing"}

// Register makes a backend available. It panics if the name is taken.
func Register(name string, open Driver) {
	if _, taken := drivers.LoadOrStore(name, open); taken {
		panic("seatrial: the backend " + name + " is registered twice")
	}
}

// Choose gives the backend that the option names or, failing that, the
// environment. The default is [Sim].
func Choose(option string) string {
	return strings.ToLower(cmp.Or(option, strings.TrimSpace(os.Getenv(Variable)), Sim))
}

// Open opens a cluster on the named backend.
func Open(ctx context.Context, name string, o memory.Options) (*Cluster, error) {
	driver, ok := drivers.Load(name)
	if !ok && packages[name] != "" {
		return nil, fmt.Errorf("the %s backend is not linked in: add import _ %q to the test",
			name, "github.com/seatrial-dev/seatrial/fixtures/"+packages[name])
	} else if !ok {
		return nil, fmt.Errorf("unknown backend %q: Options.Backend and %s take sim, fake, envtest, kind or existing",
			name, Variable)
	}
	o.Scheme = cmp.Or(o.Scheme, clientgoscheme.Scheme)
	c, err := driver.(Driver)(ctx, o)
	if err != nil {
		return nil, fmt.Errorf("starting the %s cluster: %w", name, err)
	}
	c.Backend, c.Operator, c.Namespace = name, cmp.Or(c.Operator, c.Config), cmp.Or(c.Namespace, metav1.NamespaceDefault)
	if c.ForeignFinalizers == nil {
		c.ForeignFinalizers = func(metav1.Object) []string { return nil }
	}
	return c, nil
}

// KeepFinalizers takes all but some finalizers off a deleted object, and never off a namesake.
func KeepFinalizers(ctx context.Context, c client.Client, obj client.Object, kept []string) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": obj.GetUID(), "finalizers": kept}})
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(c.Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch)))
}
