package backend

import (
	"context"
	"math/rand/v2"

	"github.com/seatrial-dev/seatrial/internal/simcluster"
)

func init() { Register(Sim, openSim) }

func openSim(_ context.Context, o simcluster.Options) (*Cluster, error) {
	if o.Seed == 0 {
		o.Seed = rand.Uint64() // two clusters in one test must not share UIDs
	}
	sim, err := simcluster.New(o)
	if err != nil {
		return nil, err
	}
	stop := sim.Start()
	return &Cluster{
		Client: sim.Client(), Config: sim.Config(), Operator: sim.OperatorConfig(), Controllers: sim.Controllers,
		Close: func(bool) error {
			stop()
			return nil
		},
	}, nil
}
