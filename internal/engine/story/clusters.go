package story

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// In makes the steps act on the named further cluster.
func In(cluster string, drafts ...Draft) Draft {
	return Group(func(scheme *runtime.Scheme) ([]Step, error) {
		steps, err := Compile(drafts, scheme)
		if err != nil {
			return nil, err
		}
		if cluster == "" || len(steps) == 0 {
			return nil, errors.New("In needs the name of a cluster, and a step")
		}
		for i := range steps {
			s := &steps[i]
			if s.Cluster != "" {
				return nil, fmt.Errorf("%q cannot also be in cluster %s", s.Name, cluster)
			}
			s.Cluster, s.Name = cluster, s.Name+trace.InCluster(cluster)
			s.Ready, s.Do = within(cluster, s.Ready), within(cluster, s.Do)
			if s.Target.Kind != "" {
				s.Target.Cluster = cluster
			}
		}
		return steps, nil
	})
}

func within(cluster string, f func(context.Context, Env) error) func(context.Context, Env) error {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, env Env) error {
		there, err := env.In(cluster)
		if err != nil {
			return err
		}
		return f(ctx, there)
	}
}

// Disconnect makes the named further cluster unreachable for the controllers until [Heal].
func Disconnect(cluster string) Draft {
	return AtRest("disconnect cluster "+cluster, nil, func(env Env) error { return env.Disconnect(cluster) })
}
