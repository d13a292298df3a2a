package backend

import (
	"context"
	"math/rand/v2"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

func init() { Register(Sim, openSim) }

func openSim(_ context.Context, o memory.Options) (*Cluster, error) {
	if o.Seed == 0 {
		o.Seed = rand.Uint64() // two clusters in one test must not share UIDs
	}
	sim, err := memory.New(o)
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
