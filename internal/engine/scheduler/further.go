package scheduler

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// A FurtherCluster is an in-memory cluster that each run has beside its first.
type FurtherCluster struct {
	Name    string
	Options memory.Options
}

// versionsApart separates the resourceVersions of a run's clusters, so that a version tells an object in all of them.
const versionsApart = 1_000_000_000

// openFurther makes the further clusters, once the first is open.
func (r *run) openFurther() error {
	for _, further := range r.cfg.Further {
		c := &cluster{name: further.Name}
		options := further.Options
		options.Route = func(string) http.RoundTripper { return webhookRouter{r} }
		options.ManagedFields = !r.traits.Exact // as in the first cluster
		options.Seed = r.draw("cluster " + c.name)
		options.FirstVersion = uint64(len(r.further)+1)*versionsApart + r.draw("version in "+c.name)%100_000
		operator, err := r.openMemory(c, options)
		if err == nil {
			r.further = append(r.further, c)
			err = r.connect(c, operator)
		}
		if err != nil {
			return fmt.Errorf("cluster %s: %w", c.name, err)
		}
		c.transport = unreliable{r, c, c.transport}
	}
	return nil
}

// closeClusters closes all the run's clusters.
func (c *common) closeClusters(failed bool) error {
	err := c.cluster.close(failed)
	for _, further := range c.further {
		err = errors.Join(err, further.close(failed))
	}
	return err
}

// clusterOf returns the cluster that holds key.
func (c *common) clusterOf(key trace.Key) *cluster {
	if i := slices.IndexFunc(c.further, func(further *cluster) bool { return further.name == key.Cluster }); i >= 0 {
		return c.further[i]
	}
	return &c.cluster
}

// named returns the further cluster that the user has named. A wrong name ends the run, since
// an error alone could pass for an outage, or for the rejection that a step expects.
func (r *run) named(name string) (*cluster, error) {
	if c := r.clusterOf(trace.Key{Cluster: name}); c.name != "" {
		return c, nil
	}
	err := fmt.Errorf("the scenario has no cluster named %q; add it to its Clusters", name)
	r.locked(func() { r.recorder.fail(err) })
	return nil, err
}

// reach returns the instance's transport to a further cluster.
func (in *instance) reach(name string) (http.RoundTripper, error) {
	c, err := in.run.named(name)
	if err != nil {
		return nil, err
	}
	return &transport{in, c, c.transport}, nil
}

// qualify tells a kind or resource in this cluster from the same in another.
func (c *cluster) qualify(kind string) string { return kind + trace.InCluster(c.name) }

// A furtherEnv is the run as a step in a further cluster sees it.
type furtherEnv struct {
	env
	cluster *cluster
}

func (e env) In(name string) (story.Env, error) {
	c, err := e.r.named(name)
	return furtherEnv{e, c}, err
}

func (e furtherEnv) Client() client.WithWatch { return e.cluster.client }

func (e furtherEnv) Workloads() *controllers.Set {
	if !e.r.cfg.Further[slices.Index(e.r.further, e.cluster)].Options.Workloads {
		return nil
	}
	return e.cluster.standIns
}

var errEveryCluster = errors.New("rules and holds apply to the calls to every cluster, so this step cannot be in one")

func (furtherEnv) Inject(...*inject.Rule) error          { return errEveryCluster }
func (furtherEnv) Hold(inject.Verb, inject.Target) error { return errEveryCluster }

// readerFor returns what an invariant reads. It must be called without the run's mutex.
func (r *run) readerFor(inv story.Invariant) (client.Reader, error) {
	if inv.Cluster == "" {
		return r.cluster.client, nil
	}
	c, err := r.named(inv.Cluster)
	if err != nil {
		return nil, err
	}
	return c.client, nil
}

// runSchedules lets d pass for the CronJobs of every cluster.
func (e env) runSchedules(d time.Duration) {
	if standIns := e.Workloads(); standIns != nil {
		standIns.RunSchedules(d)
	}
	for _, c := range e.r.further {
		if standIns := (furtherEnv{e, c}).Workloads(); standIns != nil {
			standIns.RunSchedules(d)
		}
	}
}
