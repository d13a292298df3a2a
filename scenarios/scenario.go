package scenarios

import (
	"context"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/fixtures"
)

// T is the part of a test that a scenario needs. *testing.T and GinkgoT() satisfy it.
type T interface {
	fixtures.T
	Name() string
	Logf(format string, args ...any)
}

// A Scenario is a controller and what a user does to it. It needs Steps, and Setup or Start.
// It can be run any number of times.
type Scenario struct {
	// Cluster describes the cluster. Each run gets a fresh one.
	Cluster fixtures.Options
	// Clusters describes further clusters by name, which are fresh for each run too. They are always in memory, and
	// share Cluster's Scheme. Controllers reach them with [ClusterConfig] or [Kubeconfig], and steps with [In].
	Clusters map[string]fixtures.Options

	// Setup registers the controllers with a real manager. It is called again at each
	// start and restart, so what it creates is the memory that a crash loses.
	Setup func(manager.Manager) error
	// Manager holds the manager's options, such as cache selectors. Seatrial replaces
	// those that open a socket, and turns periodic resync off, since it hides lost wake-ups.
	Manager manager.Options
	// NewManager takes the place of Manager for options that can be used only once. It is called at each start.
	NewManager func() manager.Options
	// Start takes the place of Setup for a plain client-go controller. Its context ends
	// at a crash. It may block until then, or leave its work to goroutines and return nil.
	Start func(context.Context, *rest.Config) error
	// Replicas is how many copies of the process run. With more than one, a manager elects a leader.
	Replicas int
	// Others are further processes, each with caches and crashes of its own.
	Others []Process

	// Steps are what the user does, in order.
	Steps []Step
	// Invariants are the scenario's own rules, beside the built-in checks.
	Invariants []Invariant
	// Ends are the states in which the controller may rightly stop after a fault.
	Ends []End
	// Waivers accept what a built-in check would report.
	Waivers []Waiver

	// Reset is called at the start of each run, before Setup. It makes the state that
	// survives crashes, such as the fake of a cloud API.
	Reset func()
	// Outside returns the state of such fakes. It is read at each rest, and compared as objects are.
	Outside func() map[string]string

	// Horizon is how long nothing must change for the system to be at rest. The default
	// is 20 minutes, which outlasts the longest stock back-off, or 1 minute in a scenario
	// that uses [Advance]. On a real clock it is 2 seconds, or 3 on a real cluster, and only
	// the first run and one that confirms a failure wait that long.
	Horizon time.Duration
	// MaxWrites is how often, after one step, reconciles of one object may write before converges
	// fails. The default is 1,000, or 200 on a real clock. It also bounds the changes of all writers
	// together, beyond 10 for each object that they change, and at 20 times the number in all.
	MaxWrites int
	// StallTimeout is how long, in real time, the controller may keep the virtual clock
	// from moving. The default is 5 seconds.
	StallTimeout time.Duration
	// RealClock runs the in-memory cluster in real time, for a controller that must do
	// real I/O. The scheduler then guesses from silence when an action has had its effects,
	// so runs take about a second and need not replay exactly. Real backends imply it.
	RealClock bool
	// OlderView lets a restarted controller list from an API server that lags. Only a client
	// that lists at resourceVersion 0 can meet that, which client-go's default no longer does.
	OlderView bool

	// Search bounds and divides the work of Explore.
	Search Search
}

// A Process is a program that runs beside the scenario's main one. Its fields are as in [Scenario].
type Process struct {
	// Name labels it in reports. It is required.
	Name       string
	Setup      func(manager.Manager) error
	Manager    manager.Options
	NewManager func() manager.Options
	Start      func(context.Context, *rest.Config) error
	Replicas   int
}

// An Invariant is a rule about the cluster that must hold after every write.
type Invariant struct {
	// Name says what the rule is, for the report.
	Name string
	// AtRest checks the rule only at rest.
	AtRest bool
	// Check reads the cluster, with no cache between, and returns how the rule is broken.
	Check func(context.Context, client.Reader) error
	// Cluster names the one of [Scenario.Clusters] that Check reads. Empty means the first cluster.
	Cluster string
}

// A Waiver accepts what one built-in check reports about some objects or fields.
// A failure prints the waiver that would accept it.
type Waiver struct {
	// Check is the name of a built-in check, such as "no-leaks".
	Check string `json:"check"`
	// Kind is the kind of the objects, such as "PersistentVolumeClaim". Empty means any.
	Kind string `json:"kind,omitempty"`
	// Name is a pattern for their names, in which * stands for any text. Empty means any.
	Name string `json:"name,omitempty"`
	// Fields are paths as the report prints them, each covering what lies within it.
	// Empty means the whole object.
	Fields []string `json:"fields,omitempty"`
	// Reason says why this is right. It is required.
	Reason string `json:"reason"`
}

// Context returns a context that ends when the manager's process crashes, for the
// goroutines that Setup starts. For a manager that is not a scenario's, it never ends.
func Context(mgr manager.Manager) context.Context {
	if m, ok := mgr.(interface{ Context() context.Context }); ok {
		return m.Context()
	}
	return context.Background()
}
